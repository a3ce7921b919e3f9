#!/bin/sh
# Checks for the named programs. What is missing is installed with apt in CI, or after asking; otherwise it is named.
set -eu

JAVA=17 # the oldest that Elasticsearch 8 runs on

java_version() {
    java -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p' | head -n 1
}

is_usable() {
    case "$1" in
        java) version=$(java_version) && [ "${version:-0}" -ge "$JAVA" ] ;;
        *) command -v "$1" > /dev/null ;;
    esac
}

# Sets `packages` to the Debian packages of the programs that are needed and not usable.
find_missing() {
    packages=""
    for program in "$@"; do
        case "$program" in
            java) package=default-jre-headless ;;
            mvn) package=maven ;;
            chromium) if [ -n "${RESIGHT_TEST_BROWSER:-}" ]; then continue; else package=chromium; fi ;;
            *) package=$program ;;
        esac
        is_usable "$program" || packages="$packages $package"
    done
}

give_up() {
    echo "Please install, and then run this again:$packages" >&2
    case "$packages" in *jre*) echo "The \`java\` on the PATH must be version $JAVA or later." >&2 ;; esac
    exit 1
}

may_install() {
    command -v apt-get > /dev/null || return 1
    case "${CI:-}" in "" | 0 | false) ;; *) return 0 ;; esac
    [ -t 0 ] || return 1
    printf 'Run `%sapt-get install%s`? [y/N] ' "${as_root:+sudo }" "$packages" >&2
    read -r answer || return 1
    case "$answer" in [yY] | [yY][eE][sS]) return 0 ;; *) return 1 ;; esac
}

find_missing "$@"
[ -n "$packages" ] || exit 0
as_root=$([ "$(id -u)" = 0 ] || echo sudo)
may_install || give_up
$as_root apt-get update -qq
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $packages
find_missing "$@" # an older distribution's default Java is still too old
[ -z "$packages" ] || give_up
