#!/bin/sh
# Installs a built wheel outside the checkout and runs the demo from it. An install from the
# repository's git URL must hold the very same files, so that the demo runs from there too.
set -eu

project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$UV" build --quiet --wheel --out-dir wheels "$project"
"$UV" venv --quiet --python "$project/.venv/bin/python" env
"$UV" pip install --quiet --python env --compile-bytecode \
    --constraints "$project/requirements.lock" wheels/*.whl
env/bin/sightmark demo --photos 80 --out demo
test -s demo-report/index.html
test "$(env/bin/sightmark export demo pois | wc -l)" -gt 1

if [ -d "$project/.git" ] && [ -z "$(git -C "$project" status --porcelain lib)" ]; then
    "$UV" pip install --quiet --python env --no-deps --target from-git "git+file://$project"
    diff -r --exclude __pycache__ from-git/sightmark env/lib/python*/site-packages/sightmark
fi
