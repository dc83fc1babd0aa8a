# make book [PROFILE=quick]   execute the notebooks and render _build/html
# make test                   every test; those of the site run if it has been built
# make test-gpu               the same on CUDA, with the notebooks in smoke, then the benchmark and a record of both
# make bundle                 pack what a GPU machine with no network needs; there, run tests/offline/run.py
# make lint                   ruff, mypy, and the check that imports run one way
# make notebooks              refresh the committed notebooks: listings, numbers and outputs; CHAPTER=pruning for one
# make numbers                check the prose and refresh only its numbers, with no notebook run; takes CHAPTER too
# make pins                   choose the versions in requirements.txt again (needs uv)
#
# The first run installs the pinned packages into .venv. To use an environment of your own: make book PYTHON=python
# A build does two things at a time, notebooks or long runs. On a larger machine: BBB_JOBS=8 make book

BASE_PYTHON ?= python3
PROFILE ?= $(or $(BBB_PROFILE),recorded)
GPU_REPORT ?= _build/test-gpu.xml

ifneq ($(origin PYTHON),command line)
PYTHON := .venv/bin/python
INSTALLED := .venv/installed
export PATH := $(CURDIR)/.venv/bin:$(PATH)
endif

# A worker for each core, each with one thread. A file's tests stay together, so that they share their runs.
PYTEST = OMP_NUM_THREADS=1 $(PYTHON) -m pytest --numprocesses logical --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: book test test-gpu bundle lint notebooks numbers pins

book: $(INSTALLED)
	BBB_PROFILE="$(PROFILE)" $(PYTHON) book/_site/build_site.py

test: $(INSTALLED)
	$(PYTEST)

# The status 1 means that some tests failed. The record then names them, and the last command fails in its turn.
test-gpu: $(INSTALLED)
	rm -f $(GPU_REPORT)
	BBB_DEVICE=cuda $(PYTEST) --junitxml $(GPU_REPORT) || test $$? = 1
	$(PYTHON) -m bbb_experiments.cli bench --device cuda --tests $(GPU_REPORT)

bundle: $(INSTALLED)
	$(PYTHON) tests/offline/pack.py

lint: $(INSTALLED)
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	$(PYTHON) -c "from importlinter.cli import lint_imports_command as check; check()" --no-cache

notebooks: $(INSTALLED)
	$(PYTHON) book/_site/refresh.py $(CHAPTER)

numbers: $(INSTALLED)
	$(PYTHON) book/_site/refresh.py --numbers $(CHAPTER)

pins:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-annotate --quiet \
		--custom-compile-command "make pins" --output-file requirements.txt

.venv/installed: requirements.txt pyproject.toml
	@$(BASE_PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set BASE_PYTHON")'
	test -x .venv/bin/pip || $(BASE_PYTHON) -m venv .venv
	.venv/bin/python -m pip install --requirement requirements.txt
	.venv/bin/python -m pip install --no-deps --editable .
	touch $@
