# `make run` and `make test` install what they need into .tools/, as root or not.

TOOLS := $(CURDIR)/.tools
TARGET := $(or $(CARGO_TARGET_DIR),target)
export PATH := $(TOOLS)/python/bin:$(PATH)
export MYSQLD ?= $(TOOLS)/mysql/bin/mysqld
export SAM_CLI_TELEMETRY := 0

# Every Cargo command takes the whole workspace, so that dependencies are built with one set of
# features, and so only once.
EVERYTHING := --workspace --lib --bins --tests

.PHONY: run demo test lint queries tools

run: tools
	cargo build --workspace --bin makegood
	$(TARGET)/debug/makegood dev $(ARGS)

demo: tools
	cargo build --workspace --bin makegood
	$(TARGET)/debug/makegood demo

# ARGS goes to the test binary: `make test ARGS=refund`.
test: tools
	cargo build --workspace --bins --tests
	$(TARGET)/debug/with-services cargo test --workspace --tests -- $(ARGS)

lint: tools
	cargo fmt --all --check
	cargo clippy $(EVERYTHING) -- --deny warnings
	ruff check .
	ruff format --check .
	mypy --strict tools/*.py
	cfn-lint infra/*.yaml

# Checks every query against the migrations, and rewrites .sqlx/. Run it after changing either.
queries: tools
	cargo build --workspace --bin with-services
	rm -f .sqlx/*.json && touch shared/src/lib.rs
	$(TARGET)/debug/with-services sh -c 'DATABASE_URL=$$SCHEMA_DATABASE_URL SQLX_OFFLINE=false \
		SQLX_OFFLINE_DIR=$(CURDIR)/.sqlx cargo check --workspace --lib'

tools: .tools/python/installed .tools/mysql/installed

.tools/python/installed: tools/requirements.txt
	python3 -m venv .tools/python
	.tools/python/bin/pip install --quiet --requirement tools/requirements.txt
	touch $@

.tools/mysql/installed: | .tools/python/installed
	.tools/python/bin/python tools/install_conda.py .tools/mysql mysql-server=8.4.2 mysql-client=8.4.2
	touch $@
