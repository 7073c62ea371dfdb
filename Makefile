PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/pip install --quiet --no-compile
# For builds that run only on small inputs, where optimizing takes far longer than it saves.
UNOPTIMIZED := CC='$(CURDIR)/.ci/compile-at-level 0 $(CC)' CXX='$(CURDIR)/.ci/compile-at-level 0 $(CXX)'
# A separate cache keeps the unoptimized builds of pocketsphinx and kenlm out of the user's other environments.
UV_INSTALL := $(UNOPTIMIZED) $(BIN)/uv pip install --quiet --cache-dir .venv/uv-cache
PYTEST := $(BIN)/pytest --numprocesses auto --dist worksteal
DEMO := build/demo
KEYWORDS := $(BIN)/python .ci/write_keywords.py | $(BIN)/ruff format -
PLATFORM_CHECKS := mypy-darwin mypy-win32
KERNELS := $(shell find ngramlm -name '_[a-z]*.py' -o -name '*.pxd')

.PHONY: setup demo test test-all test-extras test-checked test-install test-versions keywords lint mypy $(PLATFORM_CHECKS) bench clean

setup: .venv/.installed .venv/.built

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(PIP_INSTALL) uv

# Installing builds the kernels too.
.venv/.installed: pyproject.toml | $(BIN)/uv
	$(PIP_INSTALL) --editable '.[dev]'
	touch $@ .venv/.built

# A stale binary would shadow an edited kernel.
.venv/.built: .venv/.installed setup.py $(KERNELS)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

demo: setup
	mkdir -p $(DEMO)
	$(BIN)/ngramlm count sample_corpora/recipes.train.txt -n 3 -o $(DEMO)/recipes.counts
	$(BIN)/ngramlm estimate --counts $(DEMO)/recipes.counts -n 3 -o $(DEMO)/recipes.arpa
	$(BIN)/ngramlm query $(DEMO)/recipes.arpa sample_corpora/recipes.test.txt
	$(BIN)/ngramlm perplexity $(DEMO)/recipes.arpa sample_corpora/recipes.test.txt
	$(BIN)/ngramlm perplexity $(DEMO)/recipes.arpa sample_corpora/fables.test.txt --format kenlm

test: setup
	$(PYTEST)

test-all: test test-extras

# The optional features, and other programs that read our models.
test-extras: setup .venv/.extras .venv/.decoders
	$(PYTEST) tests/extras

# pyctcdecode asks for NumPy 1, but works with 2.
.venv/.extras: .venv/.installed tests/extras/requirements.txt
	$(UV_INSTALL) --python .venv --requirement tests/extras/requirements.txt
	$(UV_INSTALL) --python .venv --no-deps pyctcdecode==0.5.0
	touch $@

# These decoders have no builds for Python 3.13 or later, so the tests run them in an older one.
.venv/.decoders: tests/extras/decoders.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --no-project --python '>=3.11,<3.13' .venv/decoders
	$(UV_INSTALL) --python .venv/decoders --requirement tests/extras/decoders.txt
	touch $@

# The same tests on kernels that check every array index.
test-checked: setup
	rm -rf build/checked
	NGRAMLM_BOUNDS_CHECK=1 $(BIN)/python setup.py --quiet build --build-base build/checked --build-lib build/checked/lib
	PYTHONPATH=$(CURDIR)/build/checked/lib $(PYTEST)

test-install: setup
	$(UNOPTIMIZED) .ci/check-install

test-versions: setup
	.ci/check-versions

lint: setup mypy $(PLATFORM_CHECKS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(KEYWORDS) | diff ngramlm/api/keywords.py -

# mypy reads PyTorch's types.
mypy: setup .venv/.extras
	$(BIN)/mypy

# Checks the use of each platform's standard library. Third-party types, which take minutes, are left to `mypy` above.
$(PLATFORM_CHECKS): mypy-%: setup
	$(BIN)/mypy --platform $* --cache-dir .mypy_cache/$* --config-file= --check-untyped-defs \
		--no-site-packages --ignore-missing-imports --disable-error-code valid-type ngramlm

keywords: setup
	$(KEYWORDS) > ngramlm/api/keywords.py

bench: setup .venv/.extras
	$(BIN)/python -m compileall -q ngramlm
	$(BIN)/python benchmarks/run.py $(BENCH)

clean:
	rm -rf build dist .venv/.built
	find ngramlm -name '*.so' -delete
