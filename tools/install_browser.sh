#!/bin/sh
# Makes sure that the console's tests have a Chromium: the one in CHROMIUM, one on PATH, or Debian's.
set -eu

# tests/e2e/console/browser.rs looks for the same names.
for browser in ${CHROMIUM:+"$CHROMIUM"} chromium chromium-browser google-chrome; do
  if command -v "$browser" >/dev/null; then
    exit 0
  fi
done

give_up() {
  echo "The console's tests need Chromium or Chrome, and $1." >&2
  echo "Install one on PATH, or set CHROMIUM to its program." >&2
  exit 1
}

command -v apt-get >/dev/null || give_up "there is no apt-get to install it with"
as_root=
if [ "$(id -u)" -ne 0 ]; then
  command -v sudo >/dev/null || give_up "installing it needs root or sudo"
  as_root=sudo
fi

echo "Installing Chromium and a Korean font, for the console's tests" >&2
$as_root apt-get update -qq || give_up "apt-get cannot update its lists"
$as_root env DEBIAN_FRONTEND=noninteractive \
  apt-get install -qq --yes --no-install-recommends chromium fonts-nanum >/dev/null ||
  give_up "apt-get cannot install it"
