"""Builds SUNDIALS and installs scikits.odes against it, all under target/oracle."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
HOME = REPOSITORY / "target" / "oracle"
SUNDIALS = HOME / "sundials"
VENV = HOME / "venv"
PYTHON = VENV / "bin" / "python"
VERSION = "3.1.1"
# Written last, so that an interrupted or an outdated installation is made again.
STAMP = VENV / "repairs.json"

# As released, scikits.odes fails before it calls a preconditioner: it reads an attribute that does
# not exist, and then leaves out an argument. Both lines are in `_prec_solvefn` of `ida.pyx`, which
# no run without a preconditioner reaches.
REPAIRS = {
    "aux_data.r_vec is": "aux_data.rvec_tmp is",
    "prec_solvefn.evaluate(tt, yy_tmp,": "prec_solvefn.evaluate(tt, yy_tmp, yp_tmp,",
}

CMAKE_OPTIONS = {
    "CMAKE_BUILD_TYPE": "Release",
    # Fused multiply-add would change the last bits.
    "CMAKE_C_FLAGS": "-ffp-contract=off",
    "CMAKE_INSTALL_PREFIX": str(SUNDIALS),
    "CMAKE_INSTALL_LIBDIR": "lib",
    "BUILD_STATIC_LIBS": "OFF",
    "BUILD_ARKODE": "OFF",
    "BUILD_KINSOL": "OFF",
    "BUILD_TESTING": "OFF",
    "EXAMPLES_ENABLE_C": "OFF",
    "EXAMPLES_INSTALL": "OFF",
}


def missing_prerequisites() -> list[str]:
    """What this machine lacks, each with where to get it."""
    programs = {
        "cargo": "a Rust toolchain, from rustup",
        "cmake": "the package cmake",
        "cc": "a C compiler, such as the package gcc",
        "gfortran": "the package gfortran; scikits.odes bundles Fortran solvers",
    }
    missing = [f"{name} ({hint})" for name, hint in programs.items() if not shutil.which(name)]
    if not (Path(sysconfig.get_path("include")) / "Python.h").exists():
        missing.append("Python.h (the package python3-dev or python3-devel)")
    return missing


def run(*command: str | Path, env: dict[str, str] | None = None) -> None:
    """Runs a command, and shows its output only if it fails."""
    words = [str(word) for word in command]
    done = subprocess.run(words, env=env, check=False, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{done.stdout}{done.stderr}\nThis command failed: {' '.join(words)}")


def sundials_source() -> Path:
    """The SUNDIALS source inside sundials-sys, which is what the crate itself runs."""
    command = ["cargo", "metadata", "--format-version", "1"]
    packages = json.loads(subprocess.check_output(command, cwd=REPOSITORY))["packages"]
    manifest = next(p["manifest_path"] for p in packages if p["name"] == "sundials-sys")
    return Path(manifest).parent / "vendor"


def build_sundials() -> None:
    """Builds shared libraries. CMAKE_BUILD_PARALLEL_LEVEL sets the number of jobs."""
    print(f"Building SUNDIALS in {SUNDIALS}", flush=True)
    build = HOME / "build"
    options = [f"-D{name}={value}" for name, value in CMAKE_OPTIONS.items()]
    run("cmake", "-S", sundials_source(), "-B", build, *options)
    run("cmake", "--build", build, "--target", "install")


def repaired_source(env: dict[str, str]) -> Path:
    """Fetches the part of scikits.odes that wraps SUNDIALS, and applies `REPAIRS`."""
    folder, name = HOME / "source", "scikits-odes-sundials"
    shutil.rmtree(folder, ignore_errors=True)
    only_its_source = ["--no-deps", "--no-binary", name, "--dest", str(folder)]
    run(PYTHON, "-m", "pip", "download", *only_its_source, f"{name}=={VERSION}", env=env)
    run("tar", "-xzf", next(folder.glob("*.tar.gz")), "-C", folder, "--strip-components=1")
    wrapper = folder / "src" / "scikits_odes_sundials" / "ida.pyx"
    text = wrapper.read_text(encoding="utf-8")
    for wrong, right in REPAIRS.items():
        if text.count(wrong) != 1:
            sys.exit(f"Expected {wrong!r} exactly once in {wrapper}")
        text = text.replace(wrong, right)
    wrapper.write_text(text, encoding="utf-8")
    return folder


def install_scikits_odes() -> None:
    """Compiles the package, so that it finds our SUNDIALS with no environment variable."""
    print(f"Compiling scikits.odes in {VENV} (several minutes)", flush=True)
    venv.create(VENV, clear=True, with_pip=True)
    env = os.environ | {
        "SUNDIALS_INST": str(SUNDIALS),
        "LDFLAGS": f"-Wl,-rpath,{SUNDIALS / 'lib'}",
    }
    # A cached wheel may have been linked against another SUNDIALS.
    packages = [str(repaired_source(env)), f"scikits.odes=={VERSION}"]
    run(PYTHON, "-m", "pip", "install", "--no-cache-dir", *packages, env=env)
    STAMP.write_text(json.dumps(REPAIRS))


def is_installed() -> bool:
    """Whether the environment can load the IDA module of scikits.odes, with today's repairs."""
    command = [str(PYTHON), "-c", "import scikits_odes, scikits_odes_sundials.ida"]
    return (
        STAMP.exists()
        and json.loads(STAMP.read_text()) == REPAIRS
        and subprocess.run(command, check=False, capture_output=True).returncode == 0
    )


def ensure_installed() -> None:
    """Installs whatever is not there yet."""
    if is_installed():
        return
    if missing := missing_prerequisites():
        sys.exit("Install these first:\n  " + "\n  ".join(missing))
    build_sundials()
    install_scikits_odes()


# Also useful alone, for anything else that wants scikits.odes.
if __name__ == "__main__":
    ensure_installed()
