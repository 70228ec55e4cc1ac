# Each target installs what it needs into .tools/, as root or not. Only Chromium, for `test`, comes
# from the system. `bench` needs apt to download sysbench, unless it is on PATH.

TOOLS := $(CURDIR)/.tools
TARGET := $(or $(CARGO_TARGET_DIR),target)
SAM := $(TOOLS)/sam/bin/sam
export PATH := $(TOOLS)/python/bin:$(PATH)
export MYSQLD ?= $(TOOLS)/mysql/bin/mysqld
export SAM_CLI_TELEMETRY := 0
export __SAM_CLI_APP_DIR := $(TOOLS)/sam

# Every Cargo command takes the whole workspace, so that dependencies are built with one set of
# features, and so only once.
EVERYTHING := --workspace --lib --bins --tests
FUNCTIONS := verify admin bonus-worker collector sweeper migrate

ARCHITECTURE := x86_64
CONFIG := deploy.toml

.PHONY: run demo test lint queries chaos schemathesis mutants bench package check-package command deploy doctor tools

run: .tools/mysql/installed command
	$(TARGET)/debug/makegood dev $(ARGS)

demo: .tools/mysql/installed command
	$(TARGET)/debug/makegood demo

command:
	cargo build --workspace --bin makegood

# ARGS goes to the test binary: `make test ARGS=refund`.
test: tools .tools/servers/installed .tools/client/installed .tools/provider-sdks/installed
	tools/install_browser.sh
	cargo build --workspace --bins --tests
	$(TARGET)/debug/with-services cargo test --workspace --tests -- $(ARGS)

lint: tools .tools/sam/installed .tools/deny/installed .tools/actionlint/installed .tools/python-client/installed
	cargo fmt --all --check
	cargo clippy $(EVERYTHING) -- --deny warnings
	.tools/deny/bin/cargo-deny check licenses
	ruff check .
	ruff format --check .
	mypy --strict tools/*.py examples/*.py
	mypy --strict --ignore-missing-imports --allow-untyped-decorators tools/bench/peers/*.py tools/chaos/*.py
	mypy --strict --ignore-missing-imports --allow-subclassing-any tools/servers/*.py
	mypy --strict --ignore-missing-imports tools/provider_sdks/*.py
	cfn-lint infra/*.yaml
	for template in infra/*.yaml; do $(SAM) validate --lint --template $$template || exit; done
	.tools/actionlint/bin/actionlint infra/examples/*.yml
	openapi-spec-validator docs/openapi/*.json
	for document in docs/openapi/*.json; do .tools/python-client/bin/openapi-python-client generate \
		--path $$document --output-path .tools/python-client/generated --overwrite --meta none \
		--config docs/openapi/python-client.yaml --fail-on-warning || exit; done

# Checks every query against the migrations, and rewrites .sqlx/. Run it after changing either.
queries: tools
	cargo build --workspace --bin with-services
	rm -f .sqlx/*.json && touch shared/*/src/lib.rs
	$(TARGET)/debug/with-services sh -c 'DATABASE_URL=$$SCHEMA_DATABASE_URL SQLX_OFFLINE=false \
		SQLX_OFFLINE_DIR=$(CURDIR)/.sqlx cargo check --workspace --lib'

# ARGS goes to the program: `make chaos ARGS="--seed 7"`.
chaos: schemathesis releases
	cargo build --workspace --bins --release
	$(TARGET)/release/makegood-chaos $(ARGS)

# A debug build, in which an arithmetic overflow panics.
schemathesis: .tools/mysql/installed .tools/schemathesis/installed
	cargo build --workspace --bin makegood
	tools/chaos/schemathesis.sh $(TARGET)/debug/makegood

# Shows that the campaign's checker fails once a defence is taken out. ARGS names patches.
mutants: tools releases
	cargo build --workspace --bins
	TARGET=$(abspath $(TARGET)) $(TARGET)/debug/with-services tools/chaos/mutants/run.sh $(ARGS)

bench: .tools/mysql/installed .tools/servers/installed
	tools/bench/run.sh $(ARGS)

# Writes dist/FUNCTION/bootstrap.zip. Zig links them, for a glibc that Lambda has.
package: tools
	cargo lambda build --release --locked --workspace $(addprefix --bin ,$(FUNCTIONS)) \
		$(if $(filter arm64,$(ARCHITECTURE)),--arm64,--x86-64) --output-format zip --lambda-dir dist

check-package: package .tools/sam/installed
	cargo build --workspace --bins --tests
	SAM=$(SAM) TARGET=$(abspath $(TARGET)) tools/check_package.sh $(FUNCTIONS)

# ARGS goes to `sam deploy`: `make deploy ARGS=--no-confirm-changeset`.
deploy: tools .tools/sam/installed
	SAM=$(SAM) MAKEGOOD=$(TARGET)/debug/makegood python tools/deploy.py $(CONFIG) $(ARGS)

# `makegood doctor`, with the credentials that `make deploy` would use.
doctor: .tools/python/installed
	MAKEGOOD=$(TARGET)/debug/makegood python tools/deploy.py $(CONFIG) --doctor $(ARGS)

tools: .tools/python/installed .tools/mysql/installed

.tools/python/bin/pip:
	python3 -m venv .tools/python

.tools/python/installed: tools/requirements.txt | .tools/python/bin/pip
	.tools/python/bin/pip install --quiet --requirement tools/requirements.txt
	touch $@

.tools/python/has-rattler: | .tools/python/bin/pip
	.tools/python/bin/pip install --quiet $$(grep ^py-rattler tools/requirements.txt)
	touch $@

.tools/mysql/installed: | .tools/python/has-rattler
	.tools/python/bin/python tools/install_conda.py .tools/mysql mysql-server=8.4.2 mysql-client=8.4.2
	touch $@

.tools/deny/installed: | .tools/python/has-rattler
	.tools/python/bin/python tools/install_conda.py .tools/deny cargo-deny=0.19.0
	touch $@

.tools/actionlint/installed: | .tools/python/has-rattler
	.tools/python/bin/python tools/install_conda.py .tools/actionlint actionlint=1.7.12
	touch $@

.tools/node/installed: | .tools/python/has-rattler
	.tools/python/bin/python tools/install_conda.py .tools/node nodejs=22.22.3
	touch $@

# What generates and compiles the TypeScript client.
.tools/client/installed: tests/client/package.json tests/client/package-lock.json | .tools/node/installed
	mkdir -p .tools/client && cp $^ .tools/client
	PATH=$(TOOLS)/node/bin:$$PATH npm ci --prefix .tools/client --ignore-scripts --no-audit --no-fund \
		--no-update-notifier
	touch $@

.tools/python-client/installed:
	python3 -m venv .tools/python-client
	.tools/python-client/bin/pip install --quiet openapi-python-client==0.29.1
	touch $@

# Servers that others wrote, which the example sources are tried on.
.tools/servers/installed: tools/servers/requirements.txt
	python3 -m venv .tools/servers
	.tools/servers/bin/pip install --quiet --requirement $<
	touch $@

# The payment providers' own clients, which the sandbox and the adapters are checked against.
.tools/provider-sdks/installed: tools/provider_sdks/requirements.txt
	python3 -m venv .tools/provider-sdks
	.tools/provider-sdks/bin/pip install --quiet --requirement $<
	touch $@

.tools/schemathesis/installed:
	python3 -m venv .tools/schemathesis
	.tools/schemathesis/bin/pip install --quiet schemathesis==4.32.5
	touch $@

# Apart from the other Python tools, because it pins older versions of some. A last check in the far
# future keeps it from asking the internet for a newer version of itself.
.tools/sam/installed:
	python3 -m venv .tools/sam
	.tools/sam/bin/pip install --quiet aws-sam-cli==1.170.0
	echo '{"lastVersionCheck": 4000000000.0}' > .tools/sam/metadata.json
	touch $@

include tools/compat.mk
