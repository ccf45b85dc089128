#!/bin/sh
# Installs the servers that these tests start, unless they are there already:
# PostgreSQL with PostGIS from Debian (needs root or sudo), and SeaweedFS from conda-forge.
set -eu
tools=$(cd "$(dirname "$0")/../.." && pwd)/.tools

case "${1:?give postgis or s3}" in
postgis)
    ls /usr/share/postgresql/*/extension/postgis.control >/dev/null 2>&1 && exit
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        postgresql postgresql-postgis postgresql-postgis-scripts
    ;;
s3)
    [ -x "$tools/seaweedfs/bin/weed" ] && exit
    if ! command -v micromamba >/dev/null; then
        echo "Install micromamba, or put SeaweedFS's weed in $tools/seaweedfs/bin." >&2
        exit 1
    fi
    micromamba create -q -y -p "$tools/seaweedfs" -c conda-forge 'seaweedfs>=4'
    ;;
esac
