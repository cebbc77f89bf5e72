PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Each worker takes whole files, so that a module's fixtures are made once.
PYTEST := $(BIN)/pytest -n auto --dist loadfile
QUICK := -m 'not (browser or dbt or notebook or postgres)'
# These lean most on the dependencies: the manual calls every function, and the rest cross from DuckDB or a file to Python.
FLOOR_TESTS := $(addprefix tests/, test_alignment.py test_dialects.py test_docs.py test_files.py test_lifecycle.py \
	test_sources.py test_sqlalchemy.py test_stores.py test_vectors.py server/test_meaning.py server/test_values.py)

.PHONY: demo test test-all lint test-duckdb-1.5 test-floors test-spark test-superset bench

demo: $(VENV)/.has-demo
	$(BIN)/python examples/demo.py

test: lint
	$(PYTEST) $(QUICK)

test-all: lint
	$(PYTEST)

# mypy cannot follow pyproject's folder mapping, so it reads a copy in the installed layout.
lint: $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	tree=$$(mktemp -d) && trap 'rm -r "$$tree"' EXIT && \
	cp -R extension "$$tree/oddduck" && cp -R udfs "$$tree/oddduck/udfs" && \
	MYPYPATH="$$tree" $(BIN)/mypy -p oddduck

test-duckdb-1.5: $(VENV)/.has-test $(VENV)/duckdb-1.5
	PYTHONPATH=$(abspath $(VENV))/duckdb-1.5 $(PYTEST) $(QUICK)

# Another Numba would overwrite the kernels that are cached. The oldest platformdirs lacks the newest's pytest plugin.
test-floors: $(VENV)/.has-test $(VENV)/floors
	PYTHONPATH=$(abspath $(VENV))/floors NUMBA_CACHE_DIR=$(abspath $(VENV))/floors/kernels $(PYTEST) -p no:platformdirs $(FLOOR_TESTS)

test-spark: $(VENV)/.has-test $(VENV)/.has-spark
	$(BIN)/pytest tests/spark

test-superset: $(VENV)/.has-test $(VENV)/superset
	SUPERSET_PYTHON=$(abspath $(VENV))/superset/bin/python $(BIN)/pytest tests/server/test_superset.py

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Kernels that an earlier `pip install .` left in site-packages would hide the editable install.
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	rm -rf $(VENV)/lib/python*/site-packages/oddduck
	touch $@

$(VENV)/duckdb-1.5: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-deps --target $@ 'duckdb==1.5.*'

$(VENV)/floors: pyproject.toml | $(BIN)/python
	rm -rf $@
	$(BIN)/python -m pip install --quiet --no-warn-conflicts --target $@ $$($(BIN)/python .ci/floors)

$(VENV)/superset:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet 'apache-superset==6.1.*' cachetools rich flask-caching==2.3.1 psycopg2-binary
