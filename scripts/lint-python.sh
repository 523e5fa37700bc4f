#!/usr/bin/env bash
# ruff and mypy on all our Python, from a virtual environment of their own.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/target/python-lint
if [ ! -x "$tools/bin/mypy" ]; then
  python3 -m venv "$tools"
  "$tools/bin/pip" install --quiet ruff mypy
fi
export RUFF_NO_CACHE=true MYPY_CACHE_DIR=$tools/cache
"$tools/bin/ruff" check
"$tools/bin/ruff" format --check
"$tools/bin/mypy"
