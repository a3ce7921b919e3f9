PYTHON ?= $(shell command -v python3.11 || echo python3)
BIN := .venv/bin
export FOLDER PYTHON TORCH

.PHONY: install demo demo-elasticsearch test lint install-benchmarks

install: .venv/.installed

demo: install
	$(BIN)/python -m scripts.demo

demo-elasticsearch: install
	sh scripts/system_packages.sh java mvn
	$(BIN)/python -m scripts.elasticsearch_server $(BIN)/python -m scripts.demo --engine {url}

test: .venv/.installed-test
	sh scripts/system_packages.sh java21 mvn chromium firefox-esr openssl
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install-benchmarks: .venv/.installed-benchmarks

.venv/.installed: pyproject.toml constraints.txt
	sh scripts/install.sh demo
	touch $@

.venv/.installed-%: .venv/.installed
	sh scripts/install.sh $*
	touch $@
