# Holds the checkout to every release in tests/releases/. docs/compatibility.md has the checks.

.PHONY: compat releases add-release

COMPAT_TESTS = $(TARGET)/debug/with-services cargo test --workspace --test e2e --

# ARGS goes to the test binary: `make compat ARGS="--skip offers"`.
compat: tools releases
	cargo build --workspace --bins --tests
	$(COMPAT_TESTS) compat:: --include-ignored $(ARGS)

releases:
	for commit in $$(ls tests/releases); do tools/build_release.sh $$commit || exit; done

# Records what that commit's own functions write and answer: `make add-release COMMIT=v2`.
add-release: tools
	$(if $(COMMIT),,$(error give the release: make add-release COMMIT=…))
	cargo build --workspace --bins --tests
	commit=$$(git rev-parse --short=7 --verify '$(COMMIT)^{commit}') && \
	if [ -e tests/releases/$$commit ]; then echo "$$commit is recorded already" >&2; exit 1; fi && \
	tools/build_release.sh $$commit && \
	{ RECORD_RELEASE=$$commit $(COMPAT_TESTS) compat::upgrade::a_newly_recorded_fixture || \
		{ rm -rf tests/releases/$$commit; exit 1; }; } && \
	ls tests/releases/$$commit/manifest.json
