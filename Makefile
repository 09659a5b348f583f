.DEFAULT_GOAL := help
.PHONY: help install reproduce lab test test-browser lint record check bench

# An active virtual or conda environment is used as it is. Otherwise .venv is made.
ACTIVE := $(or $(VIRTUAL_ENV),$(CONDA_PREFIX))
PREFIX := $(or $(ACTIVE),.venv)
PYTHON := "$(PREFIX)/bin/python"

SETTINGS := DATA RESULTS NOTEBOOKS DATASETS PARAMS JOBS SCHEDULER ONLY
TYPED := $(foreach name,$(.VARIABLES),$(if $(filter command line,$(origin $(name))),$(name)))
ifneq ($(filter-out $(SETTINGS),$(TYPED)),)
$(error Unknown setting $(filter-out $(SETTINGS),$(TYPED)). Use $(SETTINGS); notebook parameters go in PARAMS="name=value")
endif

export DATA RESULTS SCHEDULER
DATA_OPTION = $(if $(DATA),--data "$$DATA")
OPTIONS = $(DATA_OPTION) $(if $(RESULTS),--results "$$RESULTS") $(if $(NOTEBOOKS),--notebooks $(NOTEBOOKS)) \
	$(if $(DATASETS),--datasets $(DATASETS)) $(if $(PARAMS),--parameters $(PARAMS)) \
	$(if $(JOBS),--jobs $(JOBS)) $(if $(SCHEDULER),--scheduler "$$SCHEDULER")

# Installs this checkout with the given extras, unless the environment already has it as it is now.
define install
@stamp="$(PREFIX)/.odvlab-$(1)"; state="$$(pwd; cksum < pyproject.toml)"; \
if [ "$$(cat "$$stamp" "$(PREFIX)/.odvlab" 2>/dev/null)" != "$$state$$(printf '\n%s' "$$state")" ]; then \
	echo "Installing odvlab[$(1)] into $(PREFIX) ..."; \
	$(if $(ACTIVE),,python3 -m venv .venv &&) $(PYTHON) -m pip install --quiet --editable ".[$(1)]" && \
	echo "$$state" | tee "$$stamp" > "$(PREFIX)/.odvlab"; \
fi
endef

help: ## List the targets and settings
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' Makefile
	@echo
	@echo '  DATA=folder                where feret, pie, ar, yaleb, pf01, pointing04 and kdef are (default: data)'
	@echo '  NOTEBOOKS="04 05"          only these notebooks'
	@echo '  DATASETS="orl feret PATH"  only these datasets'
	@echo '  PARAMS="seed=1 repeats=5"  notebook parameters'
	@echo '  RESULTS=folder  JOBS=2  SCHEDULER=address  ONLY=benchmark'
	@echo "  In DATASETS and PARAMS, quote spaces and brackets again: DATASETS=\"orl 'my faces'\""

install: ## Install odvlab and its test tools; the other targets do this as needed
	$(call install,test)

reproduce: install ## Run the notebooks, and write results/index.html
	@$(PYTHON) -m odvlab reproduce $(OPTIONS)

lab: install ## Open the notebooks in JupyterLab
	$(PYTHON) -m jupyterlab notebooks

test: install ## Run the tests, and check every output of the committed notebooks
	OMP_NUM_THREADS=1 $(PYTHON) -m pytest notebooks tests odvlab --numprocesses auto --maxprocesses 4 --dist loadfile \
		--doctest-modules --nbval --nbval-current-env --nbval-cell-timeout 600

test-browser: ## Drive JupyterLab and the report in Chromium
	$(call install,browser)
	$(PYTHON) -m pytest tests -m browser

lint: ## Run ruff on all code and mypy on the library
	$(call install,lint)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

record: install ## Rewrite the notebooks' outputs and, given DATA, data/recorded
ifneq ($(DATA),)
	$(call install,bench)
endif
	@$(PYTHON) -m odvlab record $(OPTIONS)

check: ## Run the notebooks on the databases with one repeat, and fail on drift
	$(call install,bench)
	@$(PYTHON) -m odvlab check $(OPTIONS)

bench: ## Time odvlab beside its peers
	$(call install,bench)
	@$(PYTHON) -m benchmarks $(DATA_OPTION) $(ONLY)
