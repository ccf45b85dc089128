#!/bin/sh
# Makes sure that a Chromium is on PATH for the report's tests.
set -eu

for name in chromium chromium-browser google-chrome; do
    if command -v "$name" >/dev/null; then
        exit 0
    fi
done

if ! command -v apt-get >/dev/null; then
    echo "The report's tests need Chromium. Install it, and put it on PATH as 'chromium'." >&2
    exit 1
fi

as_root=
if [ "$(id -u)" -ne 0 ]; then
    echo "Installing the chromium package with sudo, for the report's tests." >&2
    as_root=sudo
fi
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core
