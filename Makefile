PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),.venv/Scripts,.venv/bin)

.PHONY: demo test lint docs

demo: .venv/ready
	$(BIN)/flowlab build --pcap-dir fixtures/week --out demo/week --force
	$(BIN)/flowlab audit demo/week --rules cicids2017-lycos --out demo/audit --force
	$(BIN)/flowlab train demo/week --out demo/model --force
	@echo "The week is synthetic, and is audited with another pack than the one that labelled it."
	@echo "Open demo/audit/report.html and demo/model/report.html."

test: .venv/ready
	$(BIN)/python -m pytest $(PYTEST_ARGS)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/ready
	$(BIN)/python -m reference_pages

# pip leaves an editable package uncompiled, and Python may be set never to save bytecode.
.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	$(BIN)/python -m compileall -q flowlab
	touch $@
