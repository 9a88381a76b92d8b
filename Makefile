# Each target sets up .venv by itself. To choose the interpreter: make test PYTHON=python3.13
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

CPP := $(shell find ccm -name '*.[ch]pp')
BUILD_REQUIRES := $(shell sed -n '/^requires = /{s/^[^"]*//; s/", /" /g; s/]$$//; p;}' pyproject.toml)
BUILD_INPUTS := $(VENV)/.tools $(VENV)/.files CMakeLists.txt $(CPP)

# The build's tools and objects stay in the environment. So only changed C++ is compiled again, and
# clang-tidy finds the headers that the build used.
INSTALL := SKBUILD_BUILD_DIR=$(VENV)/build $(BIN)/pip install --quiet --no-build-isolation

# Packages are installed uncompiled, so only what is imported gets compiled, and only once.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint format docs always

demo: $(VENV)/.core
	$(BIN)/ccm models entity_relation
	$(BIN)/ccm solve entity_relation

test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/ccm fmt --check models/
	$(BIN)/clang-format --dry-run --Werror $(CPP)
	ls -S $(VENV)/build/CMakeFiles/native.dir/Unity/*.cxx | \
		xargs -n 1 -P 2 $(BIN)/clang-tidy --quiet --config-file .clang-tidy -p $(VENV)/build

docs: $(VENV)/.dev
	$(BIN)/mkdocs build --strict --quiet

format: $(VENV)/.dev
	$(BIN)/ruff format .
	$(BIN)/ccm fmt models/
	$(BIN)/clang-format -i $(CPP)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.tools: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile cmake ninja $(BUILD_REQUIRES)
	touch $@

# The list of source files, rewritten only when one comes or goes, which needs a new install.
$(VENV)/.files: always | $(BIN)/pip
	@find ccm -name '*.py' -o -name '*.[ch]pp' | sort >$@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

$(VENV)/.core: $(BUILD_INPUTS)
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: $(BUILD_INPUTS)
	$(INSTALL) --no-compile --editable '.[dev]'
	touch $@ $(VENV)/.core
