# Needs Python 3.15, Java 25, and make. Every target installs what else it needs.
PYTHON ?= python3
export UV := $(CURDIR)/.tools/bin/uv
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin
INSTALL := $(UV) pip install --quiet --python .venv

.PHONY: demo test test-services test-package lint bench dist lock install

demo: install
	$(BIN)/sightmark demo --out out/demo

test: install
	scripts/install-browser.sh
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# Slow: a Spark cluster, S3, PostGIS, kills, ten nights of refreshes, and the DINOv2 model.
test-services: install
	$(INSTALL) --constraints requirements.lock --editable '.[deep]'
	$(BIN)/pytest -m services

test-package: install
	scripts/check-package.sh

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench DATA=folder; docs/benchmarks.md says what the folder holds.
bench: install
	$(INSTALL) --constraints requirements.lock --editable '.[deep]'
	benchmarks/all.sh "$(DATA)" out/bench

dist: install
	$(BIN)/python scripts/dist.py --uv $(UV)

lock: $(UV)
	$(UV) pip compile --quiet pyproject.toml --group dev --extra postgis --universal \
		--upgrade --python-version 3.15 --no-header --no-annotate --output-file requirements.lock

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv
	$(INSTALL) --compile-bytecode --requirements requirements.lock --editable .
	$(BIN)/sightmark jars >/dev/null
	touch $@

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet --disable-pip-version-check 'uv>=0.9'
