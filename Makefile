PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# The tests of one file share a sandbox, so each file stays in one process.
PYTEST := $(BIN)/pytest --dist loadfile
# A test in a sandbox mostly waits, so it takes this many to fill two cores.
WORKERS ?= 5
CONFIG ?= infra/examples/existing-clusters

.PHONY: deploy demo test test-azure quick soak lint format clean
.PHONY: bench bench-import-time bench-drain bench-move-scale bench-plan-scale bench-plan-against-kubernetes bench-fleet bench-policy-scale bench-batches

demo: $(VENV)/.app  ## Upgrade a cluster in the local sandbox
	$(BIN)/poolshift demo

deploy: $(VENV)/.app  ## Infrastructure, code and subscriptions, in one apply; see docs/deploying.md
	@for program in terraform az curl jq unzip; do command -v $$program >/dev/null || { echo "make deploy needs $$program on the PATH." >&2; exit 1; }; done
	@test -f "$(CONFIG)/backend.hcl" || { echo "$(CONFIG) has no backend.hcl. Copy backend.hcl.example and fill it in." >&2; exit 1; }
	mkdir -p dist
	$(BIN)/poolshift package --vendor --out dist/poolshift.zip
	terraform -chdir="$(CONFIG)" init -backend-config=backend.hcl
	terraform -chdir="$(CONFIG)" apply -var "package_file=$(CURDIR)/dist/poolshift.zip"

test: lint  ## Everything that CI runs
	$(PYTEST) --numprocesses $(WORKERS)

test-azure: $(VENV)/.dev  ## Upgrades the scratch cluster CLUSTER=GROUP/NAME for good; see docs/assumptions.md
	@exec $(BIN)/python -m tests.scratch

quick: lint  ## Without the tests that start real programs or are slow
	$(PYTEST) --numprocesses auto --maxprocesses 4 -m "not sandbox and not slow"

soak: $(VENV)/.dev  ## Every crash point and 11,000 seeds, on all cores; see docs/reliability.md
	$(BIN)/python -m tests.reliability.soak --crashes all --seeds 0-10999

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

bench: $(VENV)/.bench  ## Every benchmark, one after another, even if one misses its target
	$(MAKE) --jobs=1 --keep-going bench-import-time bench-drain bench-move-scale bench-plan-scale bench-plan-against-kubernetes bench-fleet bench-policy-scale bench-batches

bench-drain: $(VENV)/.bench
	$(BIN)/python -m benchmarks.drain --plot docs/availability.svg

bench-import-time bench-move-scale bench-plan-scale bench-plan-against-kubernetes bench-fleet bench-policy-scale bench-batches: bench-%: $(VENV)/.bench
	$(BIN)/python -m benchmarks.$(subst -,_,$*)

clean:
	rm -rf $(VENV) dist .mypy_cache .ruff_cache .pytest_cache .import_linter_cache .hypothesis

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "poolshift needs Python 3.11 or newer: make PYTHON=/path/to/python")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.app: pyproject.toml requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.txt --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.txt --editable '.[dev]'
	@touch $@ $(VENV)/.app

$(VENV)/.bench: $(VENV)/.dev
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.txt --editable '.[dev,bench]'
	@touch $@
