#!/usr/bin/env bash
# Takes defences out of a scratch copy of the last commit, and requires the checker to notice.
# With names of patches, it runs only the mutants that have one of them. `make mutants` runs it,
# beside a MySQL against which the changed queries are checked.
set -euo pipefail

root=$PWD
chosen=" $* "
for name; do
  [ -f "tools/chaos/mutants/$name.patch" ] || {
    echo "There is no mutant '$name'. The names are those of the patches in tools/chaos/mutants." >&2
    exit 2
  }
done
functions=(verify admin bonus-worker collector sweeper migrate)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git archive HEAD >"$scratch/source.tar"
# As in tools/build_release.sh, the wrapper keeps these crates apart from the checkout's.
printf '#!/bin/sh\nexec "$@"\n' >"$scratch/wrapper"
chmod +x "$scratch/wrapper"

# Takes the names of patches.
build() (
  # Afresh each time: a patch that is reversed can land on other lines that look the same.
  tar --extract --touch --file "$scratch/source.tar" --one-top-level="$scratch/source"
  cd "$scratch/source"
  for name; do git apply "$root/tools/chaos/mutants/$name.patch"; done
  DATABASE_URL=$SCHEMA_DATABASE_URL SQLX_OFFLINE=false CARGO_BUILD_BUILD_DIR=$TARGET \
    RUSTC_WORKSPACE_WRAPPER=$scratch/wrapper \
    cargo build --quiet --workspace "${functions[@]/#/--bin=}" --target-dir "$scratch/target"
  for function in "${functions[@]}"; do
    install -D "$scratch/target/debug/$function" "$scratch/functions/$function/bootstrap"
  done
)

failed=0 only=
# Takes the campaign's plan, its faults, the violation that has to be reported, then the patches.
# `only` names the one fault to strike with.
expect() {
  local plan=$1 faults=$2 violation=$3 name is_chosen=${chosen// /}
  shift 3
  for name; do [[ $chosen != *" $name "* ]] || is_chosen=; done
  [ -z "$is_chosen" ] || return 0
  echo "Without: $*"
  build "$@"
  UNPACKED_ZIPS=$scratch/functions "$TARGET/debug/makegood-chaos" --plan "$plan" \
    --operations $((100 * faults)) --faults "$faults" ${only:+--only "$only"} >"$scratch/report" || true
  grep ^VIOLATION "$scratch/report" | sed 's/^/  /' || true
  if grep --quiet "^VIOLATION.*: $violation$" "$scratch/report"; then
    return 0
  elif grep --quiet --extended-regexp '^(VIOLATION|Nothing lost)' "$scratch/report" &&
    ! grep --quiet ': the check could not finish$' "$scratch/report"; then
    echo "  SURVIVED: the checker did not report '$violation'"
  else
    echo "  NOT JUDGED: the campaign or its check stopped early"
  fi
  failed=1
}

# Where a second defence stands behind the first, both go.
# Of 40 mixed faults just one would try each of these defences, and it can miss the moment.
only=lost-cancel-replies expect checkout 16 'refund doubled' cancel-look cancel-id
only=ship-api-outages expect checkout 10 'record lost' failed-keys
only=overtaken-collectors expect checkout 10 'batch lost or doubled' collector-lease
only=frozen-workers expect checkout 30 'bonus doubled' lease-check ledger-key
# The clients' own races break the locks and keys. Only one for its last bonus exceeds a cap, so
# that run fills several.
expect checkout 40 'cap exceeded' cap-lock
expect checkout 8 'balance wrong' member-lock
expect checkout 8 'payment doubled' payment-key charge-key
expect checkout 40 'id dropped' kept-id
expect checkout 8 "payee's value wrong" gift-value
expect checkout 16 'hold captured late' hold-expiry
expect checkout 40 'never finished' queue-lease
exit $failed
