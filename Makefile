PYTHON ?= python3
BIND ?= 127.0.0.1:8000
export EVERYNODE_TOOLS_DIR ?= $(CURDIR)/.tools

# Each worker waits about half of the time, so there are more workers than the two cores of CI.
WORKERS ?= 4
# The tests start hundreds of Pythons, and each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

VENV := .venv
BIN := $(VENV)/bin
RUNTIME := $(VENV)/.runtime-installed
DEV := $(VENV)/.dev-installed
TOOLS := kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd kubernetes-helm postgresql redis-server nginx
NODE_TOOLS := containerd runc containernetworking-plugins busybox-static
# The demo keeps to its own folder, even where the environment names a real database.
DEMO := env -u DATABASE_URL -u DATABASE_URL_FILE -u REDIS_URL -u REDIS_URL_FILE \
	-u EVERYNODE_DATA_DIR_FILE EVERYNODE_DATA_DIR=data-demo $(BIN)/everynode

.PHONY: run demo test test-long test-postgres test-image tools node-tools lint bench

run: $(RUNTIME)
	@exec $(BIN)/everynode serve --bind $(BIND)

demo: $(RUNTIME)
	@$(DEMO) migrate --verbosity 0
	@$(DEMO) load_demo
	@exec $(DEMO) serve --bind $(BIND)

test: $(DEV)
	$(BIN)/pytest --numprocesses=$(WORKERS) $(ARGS)

# The seeded tests' other seeds.
test-long: $(DEV)
	$(BIN)/pytest --numprocesses=$(WORKERS) --long -m long

# The same tests, on a PostgreSQL and a Redis that last for this run.
test-postgres: $(DEV)
	$(BIN)/python -m tests.processes.services $(MAKE) test

# Builds the image, and runs the chart on real nodes. It needs root, buildah and promtool, and is too slow for CI.
test-image: $(DEV)
	$(BIN)/pytest tests/shipped/check_rules.py
	tests/shipped/build.sh .bench/image
	IMAGE_FOLDER=.bench/image $(BIN)/pytest --exitfirst tests/shipped/check_chart.py $(ARGS)

# The real programs that some tests need. Chromium comes from the system's packages.
tools:
	@command -v micromamba >/dev/null || { echo "This needs micromamba: see mamba.readthedocs.io" >&2; exit 2; }
	micromamba create --yes --quiet --prefix "$(EVERYNODE_TOOLS_DIR)" --channel conda-forge $(TOOLS)
	@$(MAKE) --no-print-directory node-tools

# What a real node runs beside its kubelet. The packages are only unpacked, so no service is installed.
node-tools:
	@command -v apt-get >/dev/null || { echo "Real nodes need Debian's packages, so their tests will skip."; exit 0; }; \
	mkdir -p "$(EVERYNODE_TOOLS_DIR)/nodes" && cd "$(EVERYNODE_TOOLS_DIR)/nodes" && \
	apt-get download -qq -o APT::Sandbox::User=root $(NODE_TOOLS) && \
	for package in *.deb; do dpkg-deb --extract "$$package" . && rm "$$package" || exit; done

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

bench: $(DEV) $(if $(ARGS),,test-long)
	$(BIN)/python -m tests.benchmarks $(ARGS)

$(RUNTIME): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Everynode needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	@echo "Installing into $(VENV), which takes about a minute the first time."
	@test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements.txt --editable .
	@touch $@

$(DEV): $(RUNTIME) requirements-dev.txt
	@$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements-dev.txt
	@touch $@
