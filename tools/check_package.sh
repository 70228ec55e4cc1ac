#!/bin/bash
# Checks what a user installs, away from the checkout: the zips in dist/, and the makegood command.
# `make check-package` runs it, with the functions' names.
set -euo pipefail

LAMBDA_GLIBC=2.34
CHECKOUT=$PWD
OUTSIDE=$(mktemp -d)
trap 'rm -rf "$OUTSIDE"' EXIT

echo "The zips need no glibc newer than $LAMBDA_GLIBC:"
for function in "$@"; do
  python -m zipfile --extract "dist/$function/bootstrap.zip" "$OUTSIDE/zips/$function"
  binary=$OUTSIDE/zips/$function/bootstrap
  chmod +x "$binary"
  needed=$(readelf --version-info "$binary" | grep -oP 'GLIBC_\K[0-9.]+' | sort -V | tail -1)
  echo "  $function needs $needed"
  printf '%s\n' "$needed" $LAMBDA_GLIBC | sort -V --check
done

echo "They migrate, top up and collect with the template's settings:"
UNPACKED_ZIPS=$OUTSIDE/zips "$TARGET/debug/with-services" \
  cargo test --quiet --workspace --tests -- deploy::stack:: | tee "$OUTSIDE/tests"
grep --quiet 'test result: ok. [1-9]' "$OUTSIDE/tests"

echo "SAM builds the application from them:"
"$SAM" build --template infra/application.yaml --build-dir "$OUTSIDE/sam/build"

echo "The last commit installs a makegood whose demo passes:"
cd "$OUTSIDE"
# The tests' profile, folder and aws-lc setting, so that their dependencies are not built again.
AWS_LC_SYS_NO_JITTER_ENTROPY=1 cargo install --quiet --git "file://$CHECKOUT" --locked --debug \
  --rev "$(git -C "$CHECKOUT" rev-parse HEAD)" --target-dir "$TARGET" --root . makegood
bin/makegood demo
