#!/bin/sh
# Installs those of the named programs that are missing, where there is apt. Elsewhere it says which to install.
set -eu

packages=""
for program in "$@"; do
    command -v "$program" > /dev/null && continue
    case "$program" in
        java) packages="$packages default-jre-headless" ;;
        mvn) packages="$packages maven" ;;
        chromium) [ -n "${RESIGHT_TEST_BROWSER:-}" ] || packages="$packages chromium" ;;
        *) packages="$packages $program" ;;
    esac
done
[ -n "$packages" ] || exit 0

if ! command -v apt-get > /dev/null; then
    echo "Please install:$packages" >&2
    exit 1
fi
as_root=$([ "$(id -u)" = 0 ] || echo sudo)
$as_root apt-get update -qq
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $packages
