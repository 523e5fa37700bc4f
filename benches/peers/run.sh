#!/usr/bin/env bash
# Installs and builds the peers under target/ folders, then runs compare.py, which states the method.
# usage: run.sh [WORD] [--peers WORD,WORD] [--all-settings]
# WORD keeps the problems whose name contains it.
set -euo pipefail
cd "$(dirname "$0")"
repository=$(cd ../.. && pwd)
target=$PWD/target
mkdir -p "$target"

# Shows a command's output only if it fails.
quietly() {
  "$@" >"$target/install.log" 2>&1 || { cat "$target/install.log" >&2 && false; }
}

install_python_peers() {
  if ! "$target/venv/bin/python" -c 'import casadi, matplotlib, sksundae' 2>/dev/null; then
    echo "Installing CasADi, scikit-sundae and matplotlib"
    python3 -m venv "$target/venv"
    quietly "$target/venv/bin/pip" install casadi==3.8.2 scikit-sundae==1.2.0 matplotlib
  fi
  { "$repository/scripts/install.sh" gfortran && python3 "$repository/oracle/install.py"; } ||
    echo "scikits.odes could not be installed, so its column is skipped."
}

# Sets klu_include and klu_lib, or leaves them empty.
find_klu() {
  local conda=$target/suitesparse system
  if [ ! -e "$conda/include/suitesparse/klu.h" ] && command -v micromamba >/dev/null; then
    echo "Installing KLU from conda-forge"
    quietly micromamba create -y -p "$conda" -c conda-forge suitesparse || true
  fi
  system=$(cc -print-file-name=libklu.so)
  if [ -e "$conda/include/suitesparse/klu.h" ]; then
    klu_include=$conda/include/suitesparse klu_lib=$conda/lib
  elif [ -e /usr/include/suitesparse/klu.h ] && [ -e "$system" ]; then
    klu_include=/usr/include/suitesparse klu_lib=$(dirname "$system")
  else
    echo "KLU is missing, so C IDA with KLU and diffsol with KLU are skipped. To get it, put"
    echo "micromamba on the PATH, or install libsuitesparse-dev (Debian) or suitesparse-devel."
  fi
}

# The SUNDIALS that our crate runs, at the same -O3.
build_c_worker() {
  local prefix=$target/sundials options=(-DBUILD_IDA=OFF) flags=(-lsundials_idas) source
  if [ -n "$klu_lib" ]; then
    prefix=$target/sundials-klu
    # KLU is quicker with 32-bit indices.
    options=(-DBUILD_IDAS=OFF -DENABLE_KLU=ON -DSUNDIALS_INDEX_SIZE=32
      "-DKLU_INCLUDE_DIR=$klu_include" "-DKLU_LIBRARY_DIR=$klu_lib")
    flags=(-DPLAIN_WITH_KLU "-I$klu_include" -lsundials_ida -lsundials_sunlinsolklu
      "-L$klu_lib" "-Wl,-rpath,$klu_lib" -lklu)
  fi
  if [ ! -d "$prefix/lib" ]; then
    echo "Building SUNDIALS in $prefix"
    source=$(cd "$repository/oracle" && python3 -c 'import install; print(install.sundials_source())')
    quietly cmake -S "$source" -B "$prefix/build" "${options[@]}" -DCMAKE_BUILD_TYPE=Release \
      "-DCMAKE_INSTALL_PREFIX=$prefix" -DCMAKE_INSTALL_LIBDIR=lib -DBUILD_SHARED_LIBS=OFF \
      -DBUILD_{ARKODE,CVODE,CVODES,KINSOL,TESTING}=OFF -DEXAMPLES_{ENABLE_C,INSTALL}=OFF
    quietly cmake --build "$prefix/build" --target install
  fi
  cc -O3 -Wall -Wextra -o "$target/peer-c" c/*.c "$repository"/vendor/{driver_instance.c,problems/*.c} \
    "-I$repository/vendor" "-I$prefix/include" "-L$prefix/lib" "${flags[@]}" -lsundials_core -lm
}

build_rust_workers() {
  SUITESPARSE_INCLUDE_DIR=$klu_include SUITESPARSE_LIBRARY_DIR=$klu_lib \
    cargo build --release --target-dir "$target" ${klu_lib:+--features peer-diffsol/klu}
}

klu_include='' klu_lib=''
install_python_peers
find_klu
build_c_worker
build_rust_workers
exec "$target/venv/bin/python" compare.py ${klu_lib:+--klu "$klu_lib"} "$@"
