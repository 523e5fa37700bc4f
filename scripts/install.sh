#!/usr/bin/env bash
# Installs those of the named prerequisites that are missing: cc, cmake, libclang, mpi, valgrind.
set -euo pipefail

any_exists() {
  local pattern
  for pattern in "$@"; do
    compgen -G "$pattern" >/dev/null && return 0
  done
  return 1
}

# bindgen needs the library, and on Linux also clang's own headers, which are packaged apart.
has_libclang() {
  if [ -n "${LIBCLANG_PATH:-}" ] && any_exists "$LIBCLANG_PATH/libclang*"; then
    return 0
  elif [ "$(uname)" = Darwin ]; then
    any_exists "$(xcode-select -p 2>/dev/null)"{,/Toolchains/*}/usr/lib/libclang.dylib \
      {/opt/homebrew,/usr/local}/opt/llvm/lib/libclang.dylib
  else
    local places=(/usr/{,local/}lib{,64}{,/*-linux-*,/llvm*/lib{,64}})
    any_exists "${places[@]/%//libclang.so*}" "${places[@]/%//libclang-[0-9]*.so*}" &&
      any_exists "${places[@]/%//clang/*/include/stddef.h}"
  fi
}

is_present() {
  case $1 in
    libclang) has_libclang ;;
    # Debian's mpicc comes without the headers.
    mpi) command -v mpiexec >/dev/null && mpicc -E -x c - <<<'#include <mpi.h>' >/dev/null 2>&1 ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

package_for() {
  case "$1:$2" in
    apt-get:cc) echo build-essential ;;
    apt-get:libclang) echo libclang-dev ;;
    apt-get:mpi) echo mpich libmpich-dev ;;
    dnf:mpi) echo mpich-devel ;;
    brew:mpi) echo mpich ;;
    dnf:libclang) echo clang-devel ;;
    brew:libclang) echo llvm ;;
    *:cc) echo gcc ;;
    *) echo "$2" ;;
  esac
}

if ! command -v cargo >/dev/null; then
  echo "cargo is missing: install Rust with rustup, then try again." >&2
  exit 1
fi

missing=()
for tool in "$@"; do
  is_present "$tool" || missing+=("$tool")
done
[ ${#missing[@]} -gt 0 ] || exit 0

for manager in apt-get dnf brew none; do
  command -v $manager >/dev/null && break
done
if [ $manager = none ]; then
  echo "Missing: ${missing[*]}. There is no apt-get, dnf or brew here; install them by hand." >&2
  exit 1
fi

packages=()
for tool in "${missing[@]}"; do
  read -ra names <<<"$(package_for $manager "$tool")"
  packages+=("${names[@]}")
done
echo "Missing: ${missing[*]}. Installing with $manager: ${packages[*]}"

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}
case $manager in
  apt-get)
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${packages[@]}"
    ;;
  dnf) as_root dnf install -y "${packages[@]}" ;;
  brew) brew install "${packages[@]}" ;;
esac
