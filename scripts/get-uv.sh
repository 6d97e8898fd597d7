#!/bin/sh
# Puts uv at the path $1: the one on PATH, or else a pinned one from PyPI.
set -eu
folder=$(dirname "$1")
package=uv==0.13.15
mkdir -p "$folder"
if uv --version >/dev/null 2>&1; then
  ln -sf "$(command -v uv)" "$1"
elif python3 -m pip --version >/dev/null 2>&1; then
  python3 -m pip install --quiet --upgrade --no-deps --target "$folder/pip" $package
  ln -sf pip/bin/uv "$1"
elif python3 -m venv "$folder/venv" >/dev/null 2>&1; then
  "$folder/venv/bin/pip" install --quiet $package
  ln -sf venv/bin/uv "$1"
else
  echo "python3 has neither pip nor venv. Install one (Debian: apt install python3-venv), or install uv." >&2
  exit 2
fi
