PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark reference pins

demo: .venv/installed
	$(BIN)/drpte demo --out drpte-out

test: .venv/installed
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed
	$(BIN)/python -m tests.benchmarks.speed $(ARGS)

reference: .venv/installed
	$(BIN)/python -m tests.reference

# What the action installs: the dependencies and the build backend, for any Python and platform.
pins: .venv/installed
	sed -n 's/^requires = \["\(.*\)"\]$$/\1/p' pyproject.toml | $(BIN)/uv --no-config pip compile \
		--quiet --universal --python-version 3.10 --only-binary :all: --generate-hashes --no-annotate \
		--custom-compile-command 'make pins' --output-file action-requirements.txt $(ARGS) pyproject.toml -

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[suite,dev]'
	touch $@
