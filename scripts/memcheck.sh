#!/usr/bin/env bash
# Runs the hostile tests under valgrind, C code included. With `short`, only a few hundred random
# sequences of calls. tests/service.rs stays out: it caps the memory of child processes.
set -euo pipefail
cd "$(dirname "$0")/.."

# "Possibly lost" is left out because Rust's test harness itself leaves such a block.
valgrind='["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=full",
  "--show-leak-kinds=definite,indirect", "--errors-for-leak-kinds=definite,indirect"]'
check() {
  RUST_BACKTRACE=0 cargo test --quiet --all-features \
    --config "target.'cfg(all())'.runner = ${valgrind//$'\n'/}" "$@"
}

if [ "${1:-}" = short ]; then
  RANDOM_CALLS=500 check --test random_calls
else
  # The dev profile has SUNDIALS' own checks, and the release profile is what users run.
  RANDOM_CALLS=2000 check --test random_calls
  RANDOM_CALLS=10000 check --release --lib --test random_calls --test failing_callbacks \
    --test stepping --test events --test starts --test bad_input --test sensitivities \
    --test reference_report -- --skip autodiff:: --skip pattern_lu::
fi
