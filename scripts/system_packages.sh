#!/bin/sh
# Checks for the named programs. What is missing is installed with apt in CI, or after asking; otherwise it is named.
set -eu

JAVA=17 # the oldest that Elasticsearch 8 runs on; the name `java21` asks for one that runs Elasticsearch 9

java_version() {
    java -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p' | head -n 1
}

# The newest of the Javas on the PATH and in ES_JAVA_HOME, or without that variable in the usual folder.
newest_java() {
    {
        java_version
        for home in "${ES_JAVA_HOME:-/usr/lib/jvm}" "${ES_JAVA_HOME:-/usr/lib/jvm}"/*; do
            sed -n 's/^JAVA_VERSION="\([0-9]*\).*/\1/p' "$home/release" 2> /dev/null || true
        done
    } | sort -n | tail -n 1
}

is_usable() {
    case "$1" in
        java) version=$(java_version) && [ "${version:-0}" -ge "$JAVA" ] ;;
        java21) version=$(newest_java) && [ "${version:-0}" -ge 21 ] ;;
        *) command -v "$1" > /dev/null ;;
    esac
}

# Sets `packages` to the Debian packages of the programs that are needed and not usable.
find_missing() {
    packages=""
    for program in "$@"; do
        case "$program" in
            java) package=default-jre-headless ;;
            java21) package=openjdk-21-jre-headless ;;
            mvn) package=maven ;;
            chromium) if [ -n "${RESIGHT_TEST_BROWSER:-}" ]; then continue; else package=chromium; fi ;;
            *) package=$program ;;
        esac
        is_usable "$program" || packages="$packages $package"
    done
}

give_up() {
    echo "Please install, and then run this again:$packages" >&2
    case "$packages" in
        *openjdk-21*)
            echo "Elasticsearch 9 needs Java 21 or later. Where there is no such package, install Temurin or" >&2
            echo "conda-forge's openjdk, and name its folder in ES_JAVA_HOME." >&2
            ;;
        *jre*) echo "The \`java\` on the PATH must be version $JAVA or later." >&2 ;;
    esac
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
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $packages || give_up
find_missing "$@" # an older distribution's default Java is still too old
[ -z "$packages" ] || give_up
