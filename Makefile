# Each target does its own set-up, in .venv. It needs Python 3.11 or later: set PYTHON to choose one.
NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$p $(NEW_ENOUGH) 2>/dev/null && echo $$p && break; done)
PY := .venv/bin/python
INSTALL := $(PY) -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: help demo test test-slow test-live test-install lint docs bench constraints
.NOTPARALLEL:

help:
	@sed -n 's/^\([a-z-]*\):.*## /make \1: /p' Makefile

demo: .venv/.runtime ## watch an agent pause, be killed as it pays, and resume
	@echo 'For the commands that the demo suggests, first run: . .venv/bin/activate'; echo
	@$(PY) -m threadkeep demo $(ARGS)

test: .venv/.dev ## run the tests, on a real Postgres, without the slow ones
	$(PY) -m pytest -n 2 -m 'not slow' $(ARGS)

test-slow: .venv/.dev ## run the slow tests
	$(PY) -m pytest -n 2 -m slow $(ARGS)

test-live: .venv/.dev ## run the three model APIs against a local llama.cpp, which it sets up
	THREADKEEP_TEST_LIVE=1 $(PY) -m pytest tests/models/live $(ARGS)

test-install: .venv/.dev ## install a wheel and a git URL elsewhere, and run the demo from each
	THREADKEEP_TEST_INSTALL=1 $(PY) -m pytest -n 2 tests/test_install.py

lint: .venv/.dev ## check style, types and the direction of imports
	$(PY) -m ruff check
	$(PY) -m ruff format --check
	$(PY) -m mypy
	.venv/bin/lint-imports

docs: .venv/.dev ## write the reference pages that come from docstrings and the OpenAPI schema
	$(PY) -m docs.generate

bench: .venv/.dev ## measure Threadkeep beside its peers
	$(PY) -m benchmarks $(ARGS)

constraints: .venv/.made ## pin every dependency again; ARGS=--upgrade moves the pins forward
	$(PY) -m pip install --quiet --disable-pip-version-check uv
	THREADKEEP_EMBEDDED=1 $(PY) -m uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)

.venv/.made:
	@$(or $(PYTHON),false) $(NEW_ENOUGH) || \
		{ echo 'Threadkeep needs Python 3.11 or later. Name one: make PYTHON=/path/to/python'; exit 1; }
	$(PYTHON) -m venv .venv
	@touch $@

.venv/.runtime: .venv/.made pyproject.toml constraints.txt
	@echo 'Installing Threadkeep into .venv. This is done once.'
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: .venv/.made pyproject.toml constraints.txt
	@echo 'Installing Threadkeep and its test tools into .venv. This is done once.'
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.runtime
