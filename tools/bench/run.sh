#!/usr/bin/env bash
# Installs the references under .tools/bench, builds for release, and runs the benchmark with these
# arguments. PROFILE=dev takes debug binaries instead. Run it from the checkout's root.
set -euo pipefail

peers=tools/bench/peers
installed=$PWD/.tools/bench
mkdir -p "$installed"

# The one on PATH, or else Debian's packages, unpacked without installing them.
install_sysbench() {
  local home=$installed/sysbench program
  mkdir -p "$home"
  if ! program=$(command -v sysbench); then
    program=$home/usr/bin/sysbench
    (
      cd "$home"
      apt-get --simulate install --no-install-recommends sysbench |
        awk '$1 == "Inst" { print $2 }' | xargs apt-get -qq download
    ) || {
      echo "sysbench is not on PATH, and apt cannot fetch it: install it, or run apt-get update" >&2
      exit 1
    }
    for package in "$home"/*.deb; do dpkg --extract "$package" "$home"; done
  fi
  cat >"$home/run" <<'RUN'
#!/bin/sh
for libraries in "${0%/*}"/usr/lib/*-linux-gnu; do
  [ -d "$libraries" ] &&
    export LD_LIBRARY_PATH="$libraries" MARIADB_PLUGIN_DIR="$libraries/libmariadb3/plugin"
done
exec "${0%/*}/sysbench" "$@"
RUN
  ln -sf "$program" "$home/sysbench"
  chmod +x "$home/run"
}

install_python() {
  python3 -m venv "$installed/python"
  "$installed/python/bin/pip" install --quiet --requirement $peers/requirements.txt
  cp $peers/requirements.txt "$installed/python/installed"
}

[ -x "$installed/sysbench/run" ] || install_sysbench
cmp -s $peers/requirements.txt "$installed/python/installed" || install_python
cargo build --quiet --release --locked --manifest-path $peers/apalis/Cargo.toml \
  --target-dir "$installed/apalis"

profile=${PROFILE:-release}
cargo build --workspace --bins --profile "$profile"
PROFILE=release tools/build_release.sh d9b5737
exec "${CARGO_TARGET_DIR:-target}/${profile/#dev/debug}/makegood-bench" "$@"
