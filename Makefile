PYTHON ?= $(shell command -v python3.11 || echo python3)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
export FOLDER

.PHONY: install demo demo-elasticsearch test lint install-benchmarks

install: .venv/.installed

demo: install
	$(BIN)/python -m scripts.demo

demo-elasticsearch: install
	sh scripts/system_packages.sh java mvn
	$(BIN)/python -m scripts.elasticsearch_server $(BIN)/python -m scripts.demo --engine {url}

test: .venv/.installed-test
	sh scripts/system_packages.sh java mvn chromium firefox-esr openssl
	$(BIN)/python -m pytest

lint: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install-benchmarks: .venv/.installed-benchmarks

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@echo "Installing into .venv. The first time this downloads about 3 GB, mostly torch."
	$(PIP) --editable '.[demo]'
	touch $@

.venv/.installed-%: .venv/.installed
	$(PIP) --editable '.[$*]'
	touch $@
