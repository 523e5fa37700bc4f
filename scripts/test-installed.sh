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

# By default, the tests that lean most on SUNDIALS, less the long sweeps: our code is not optimised here.
arguments=("${@:2}")
if [ ${#arguments[@]} -eq 0 ]; then
  arguments=(--test equal_to_c --test solvers --test hostile --test derivatives --test running --
    --skip large_ --skip sweeps --skip random_ --skip automatic_solvers --skip default_solver
    --skip krylov_scales --skip classic_problems --skip hard_derivatives --skip across_events
    --skip diagnosis --skip jacobian_check --skip checkpoints::cuts --skip comes_to_rest
    --skip memory --skip rough_starts --skip running::branches --skip any_length_of_basis)
fi

# With the packages of `make test`, all other dependencies stay as that has built them. sundials-sys does
# not notice a change of the variables above, but a profile of its own keeps each release apart.
IFS=. read -r _ minor _ <<<"$version"
cargo test --no-default-features --features _c-problems,serde,sparse,tracing --no-fail-fast \
  --config profile.dev.package.sundials-ida.opt-level=0 \
  --config "profile.dev.package.sundials-sys.codegen-units=$((minor + 1))" "${arguments[@]}"
