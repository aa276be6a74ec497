PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PACKAGES := api cli codegen core designer hil simulator validation

.PHONY: demo test test-slow lint

demo: $(VENV)/installed
	"$(BIN)/barkforge" build anc -o out/anc

test: $(VENV)/test.installed
	"$(BIN)/pytest" -n auto --dist loadgroup -m "not slow"

test-slow: $(VENV)/experiments,cluster,train.installed $(VENV)/test.installed
	"$(BIN)/pytest" -n auto --dist loadgroup -m slow

# mypy and import-linter follow folders, not the installed mapping, so they get a folder named barkforge.
lint: $(VENV)/lint.installed $(VENV)/test.installed
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	set -e; links=$$(mktemp -d); trap 'rm -r "$$links"' EXIT; ln -s "$(CURDIR)" "$$links/barkforge"; cd "$$links"; \
	"$(BIN)/mypy" --config-file barkforge/pyproject.toml --cache-dir barkforge/.mypy_cache $(PACKAGES:%=-p barkforge.%); \
	PYTHONPATH=. "$(BIN)/lint-imports" --config barkforge/pyproject.toml --no-cache

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv "$(VENV)"

$(VENV)/installed: pyproject.toml | $(VENV)/pyvenv.cfg
	"$(BIN)/python" -m pip install --quiet --editable .
	touch "$@"

# Little of the extras is ever imported, so Python compiles that when it is.
$(VENV)/%.installed: pyproject.toml | $(VENV)/installed
	"$(BIN)/python" -m pip install --quiet --no-compile --editable ".[$*]"
	touch "$@"
