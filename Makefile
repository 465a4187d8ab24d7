# The first Python on PATH that is new enough. The python3 that comes with macOS is not.
PYTHON ?= $(or $(shell for name in python3 python3.12 python3.11 python3.13 python3.14; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done), \
	$(error eelma needs Python 3.11 or later. Install it, or name it with: make PYTHON=/path/to/python))
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test pytest measurements lint lowest accuracy paper producers assistants

demo: .venv/.core
	$(BIN)/eelma demo

# Two workers of one thread each. A file stays on one worker, so what its tests share is fitted once.
# Files start in the order that tests/conftest.py gives them, the longest first. Tests start many processes,
# which would each compile eelma anew if Python were told to write no bytecode.
PYTEST = EELMA_CHROMIUM="$$($(BIN)/python tests/get_browser.py .venv/browser)" PYTHONDONTWRITEBYTECODE= \
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1 \
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

# Linting keeps one core busy for a minute, so it runs beside the first tests.
test: .venv/.dev
	@$(MAKE) --no-print-directory --jobs=2 lint pytest

pytest: .venv/.dev
	$(PYTEST) -m 'not measurement' $(ARGS)

# The few long tests that measure how well something works. CI runs them after `make test`.
measurements: .venv/.dev
	$(PYTEST) -m measurement $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/deno lint --quiet
	$(BIN)/deno fmt --quiet --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Without Debian's python3-venv, this fails after it has made the target.
$(BIN)/python:
	$(PYTHON) -m venv .venv || { rm -f $@; exit 1; }

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/.core

# The tests against the lowest versions that pyproject.toml allows, in an environment that is made afresh.
# tests/install makes environments of its own, and the real server needs a later client.
EXTRAS ?= lora,parquet,pandas,endpoint,local,browser,ray,otlp,inspect
LOWEST := .venv/lowest
lowest: | $(BIN)/python
	$(INSTALL) uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --python $(LOWEST)/bin/python --resolution lowest-direct --editable '.[$(EXTRAS)]' \
		'opentelemetry-sdk>=1.35' 'opentelemetry-exporter-otlp-proto-http>=1.35' \
		$$(grep -E '^(pytest|hypothesis|markdown-it-py|zstandard)==' constraints.txt)
	$(LOWEST)/bin/pytest --ignore tests/install -k 'not real_server' $(ARGS)

# The paper's experiments. ARGS takes real logs, or --quick.
paper: .venv/.dev
	$(BIN)/python benchmarks/paper.py $(ARGS)

# The outside estimators live in an environment of their own. They are no dependency of eelma.
accuracy: .venv/.dev .venv/peers/.installed
	$(BIN)/python benchmarks/accuracy.py --peers .venv/peers/bin/python $(ARGS)

.venv/peers/.installed: benchmarks/peers.txt | $(BIN)/python
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

# The readers against what LangChain, LiteLLM and others really write. These are slow to install, and need Node.js.
producers: .venv/.dev .venv/producers/latest/.installed .venv/producers/older/.installed .venv/producers/node/.installed
	$(BIN)/pytest tests/producers/check.py $(ARGS)

.venv/producers/%/.installed: tests/producers/%.txt | $(BIN)/python
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

.venv/producers/node/.installed: tests/producers/package.json | $(BIN)/python
	mkdir -p $(@D)
	cp $< $(@D)
	npm install --silent --prefix $(@D)
	touch $@

# The same for the coding assistants, with no network. This needs Linux on x86-64, Node.js and 2 GB of disk.
assistants: .venv/.dev .venv/assistants/.installed
	unshare --map-root-user --net $(BIN)/pytest tests/producers/assistants/check.py $(ARGS)

.venv/assistants/.installed: tests/producers/assistants/package.json | $(BIN)/python
	mkdir -p $(@D)
	cp $< $(@D)
	npm install --silent --ignore-scripts --prefix $(@D)
	touch $@
