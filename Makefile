PYTHON ?= python3
BIN := .venv/bin
# A strict editable install links each file, so it is redone when a directory gains or loses one.
DIRECTORIES := $(shell find src/wikilinker flows tasks deployments -type d -not -name __pycache__)
UV := .uv/bin/uv
GENSIM := 4.4.0
INSTALL = $(UV) pip install --quiet --python $(BIN)/python --overrides overrides.txt dist/gensim-*.whl \
	--reinstall-package wikilinker --config-settings-package wikilinker:editable_mode=strict

.PHONY: install demo test lint bench wheels

install: .venv/installed

demo: .venv/installed
	$(BIN)/wikilinker demo

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadgroup

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python benchmarks/peers.py

wheels: dist/.gensim-built
	$(UV) build --quiet

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv

# uv takes the Python that .python-version names, and fetches it if the machine lacks it.
.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear .venv

# gensim has no wheel for Python 3.14, and the C files in its source release are too old to compile there.
# Its wheel for 3.13 carries newer ones.
dist/.gensim-built: .python-version | $(UV)
	@echo "Compiling gensim, once"
	rm -rf .uv/gensim dist/gensim-*
	.uv/bin/pip download --quiet --no-deps --dest .uv/gensim --no-binary gensim gensim==$(GENSIM)
	.uv/bin/pip download --quiet --no-deps --dest .uv/gensim --python-version 3.13 --only-binary gensim gensim==$(GENSIM)
	tar -xzf .uv/gensim/*.tar.gz -C .uv/gensim
	.uv/bin/python -m zipfile --extract .uv/gensim/*.whl .uv/gensim/gensim-$(GENSIM)
	find .uv/gensim -name '*.so' -delete
	$(UV) build --quiet --wheel --python $$(cat .python-version) --out-dir dist .uv/gensim/gensim-$(GENSIM)
	rm -rf .uv/gensim
	touch $@

.venv/installed: pyproject.toml overrides.txt $(DIRECTORIES) .venv/pyvenv.cfg dist/.gensim-built
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q build
	touch $@

.venv/installed-dev: pyproject.toml overrides.txt $(DIRECTORIES) .venv/pyvenv.cfg dist/.gensim-built
	$(INSTALL) --editable '.[dev]'
	$(BIN)/python -m compileall -q build
	touch $@ .venv/installed
