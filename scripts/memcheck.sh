#!/usr/bin/env bash
# Runs the hostile tests under valgrind, C code included. With `short`, only a few hundred random
# sequences of calls. The `long_lived` tests stay out: they cap the memory of child processes.
set -euo pipefail
cd "$(dirname "$0")/.."

# "Possibly lost" is left out because Rust's test harness itself leaves such a block.
valgrind='["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=full",
  "--show-leak-kinds=definite,indirect", "--errors-for-leak-kinds=definite,indirect"]'
check() {
  RUST_BACKTRACE=0 cargo test --quiet --features _full \
    --config "target.'cfg(all())'.runner = ${valgrind//$'\n'/}" "$@"
}

if [ "${1:-}" = short ]; then
  RANDOM_CALLS=500 check --test hostile random_calls::
else
  # The dev profile has SUNDIALS' own checks, and the release profile is what users run.
  RANDOM_CALLS=2000 check --test hostile random_calls::
  check --release --lib -- --skip autodiff:: --skip pattern_lu::
  RANDOM_CALLS=10000 check --release --test hostile --test running --test derivatives \
    --test solvers -- random_calls:: failing_callbacks:: bad_input:: stepping:: events:: starts:: \
    sensitivities:: reference_report::
fi
