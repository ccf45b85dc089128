#!/bin/sh
# Every figure of the manual. Run by `make bench`, on an idle machine; it takes about three hours.
set -eu
data=${1:?Name the folder of the data sets: make bench DATA=...}
out=$2

python benchmarks/discovery.py "$data/oxford" "$out"
python benchmarks/verification.py "$out/default" "$data/oxford/labels.csv"
python benchmarks/localization.py pois "$data/pois"
python benchmarks/localization.py dresden "$data/dresden"
python benchmarks/localization.py city --seed 10
python benchmarks/localization.py city --seed 11
python benchmarks/locate_scale.py popular --rows 1000000
python benchmarks/locate_scale.py many --rows 10000000 --pois 100000
python benchmarks/locate_scale.py names --rows 1000000 --pois 1000000
python benchmarks/growth.py "$out"
python benchmarks/popular.py "$out"
python benchmarks/interfaces.py "$out"
python benchmarks/edges_scale.py "$out/default" "$out"
python benchmarks/scan_scale.py
