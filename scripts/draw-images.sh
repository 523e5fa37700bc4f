#!/usr/bin/env bash
# Redraws docs/images. With a word, only the pictures whose name contains it.
set -euo pipefail
cd "$(dirname "$0")/.."
only=${1:-}

# usage: draw EXAMPLE PICTURE [FLAG...]
draw() {
  [[ $1 == *"$only"* ]] || return 0
  cargo run --quiet --release --example "$1" -- --out "out/$1" "${@:3}" >/dev/null
  cp -v "out/$1/$2" "docs/images/$1.png"
}

draw planar_pendulum path.png
draw double_pendulum orbits.png
draw triple_pendulum angles.png
draw snake_robot path.png
draw walking_linkage legs.png
draw chaos_map flip_times.png --size 256
draw measured_pendulum forecast.png

if [[ reactor == *"$only"* ]]; then
  make reactor FLAGS="--out out/reactor" >/dev/null
  cp -v out/reactor/slice.png docs/images/reactor.png
fi

if [[ peers == *"$only"* ]]; then
  echo "Measuring the peers, which takes many minutes. Copy the table into docs/performance.md."
  benches/peers/run.sh
  cp -v out/peers.png docs/images/peers.png
fi
