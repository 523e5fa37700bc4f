#!/usr/bin/env bash
# Runs the README's program in new projects outside the checkout: one that takes this crate from
# the output of `cargo package`, and one that takes it from a git URL (so from the last commit).
# Then runs tests/beside_cvode.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# One target folder for all, kept between runs, so that the dependencies are built once.
export CARGO_TARGET_DIR="$root/target/installs"

rm -rf "$CARGO_TARGET_DIR/package"
cargo package --quiet -p sundials-ida --no-verify --allow-dirty --manifest-path "$root/Cargo.toml"
archive=$(echo "$CARGO_TARGET_DIR"/package/sundials-ida-*.crate)
echo "package: $(($(wc -c <"$archive") / 1024)) kB"
mkdir "$work/unpacked"
tar -xzmf "$archive" -C "$work/unpacked" --strip-components 1

# The README's first Rust block, and the output that it shows in its first text block.
block() {
  awk -v fence="\`\`\`$1" '$0 == fence { inside = 1; next } inside && /^```/ { exit } inside' \
    "$root/README.md"
}

run_with() {
  local name=$1
  shift
  cargo new --quiet --vcs none "$work/$name"
  block rust >"$work/$name/src/main.rs"
  (cd "$work/$name" && cargo add --quiet "$@" && cargo run --quiet) | diff <(block text) -
  echo "$name: the README's program prints what the README says"
}

run_with from-package --path "$work/unpacked"
run_with from-git --git "file://$root" --rev "$(git -C "$root" rev-parse HEAD)" sundials-ida

cd "$root/tests/beside_cvode"
cargo clippy --quiet -- -D warnings
cargo run --quiet
echo "beside-cvode: links and runs beside the default features of sundials-sys"
