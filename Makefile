PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test

demo: .venv/installed
	mkdir -p demo
	$(BIN)/skysift simulate --detector antares --events 12000 --seed 1 \
		--inject box:ra=40,dec=-45,width=20,height=20,n=120 --out demo/events.csv --overwrite
	$(BIN)/skysift search demo/events.csv --method multiscale --trials 200 --seed 1 \
		--out demo/result --overwrite

test: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	touch $@

.venv/installed-for-tests: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[test]"
	touch $@
