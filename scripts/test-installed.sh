#!/usr/bin/env bash
# Installs a SUNDIALS from conda-forge under target/, and runs the library's tests against it.
# Usage: test-installed.sh [VERSION [arguments of cargo test]]
set -euo pipefail
cd "$(dirname "$0")/.."
version=${1:-7.9}
prefix=$PWD/target/sundials-$version

if [ ! -d "$prefix/include/idas" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is missing: install it, then try again." >&2
    exit 1
  fi
  micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "sundials=$version"
fi

# Only SUNDIALS' libraries: the rest of the environment would shadow the system's, for rustc too.
mkdir -p "$prefix/only"
ln -sf "$prefix"/lib/libsundials_* "$prefix/only"
export SUNDIALS_INCLUDE_DIR=$prefix/include SUNDIALS_LIBRARY_DIR=$prefix/only
export LD_LIBRARY_PATH=$prefix/only${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# sundials-sys does not notice a change of these variables, but a profile of its own keeps each release
# apart, and leaves all other dependencies as `make test` built them.
IFS=. read -r _ minor _ <<<"$version"
cargo test -p sundials-ida --no-default-features --features _c-problems,serde,sparse,tracing \
  --config "profile.dev.package.sundials-sys.codegen-units=$((minor + 1))" "${2:---tests}" "${@:3}"
