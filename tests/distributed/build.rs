//! Builds the C program that distributed runs are compared with, on SUNDIALS' parallel vector.

use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=parallel_heat.c");
    println!("cargo::rerun-if-env-changed=MPICC");
    if env::var_os("CARGO_FEATURE_MPI").is_none() {
        return;
    }
    let root = env::var("DEP_SUNDIALS_ROOT").expect("sundials-sys says where it built SUNDIALS");
    let cache = fs::read_to_string(format!("{root}/build/CMakeCache.txt")).expect("cmake has run");
    let source = (cache.lines())
        .find_map(|line| line.strip_prefix("CMAKE_HOME_DIRECTORY:INTERNAL="))
        .expect("cmake notes where the source is");
    let program = env::var("OUT_DIR").expect("cargo sets OUT_DIR") + "/parallel_heat";
    let status = Command::new(env::var("MPICC").as_deref().unwrap_or("mpicc"))
        .args([
            "-O3",
            "-ffp-contract=off",
            "-o",
            &program,
            "parallel_heat.c",
        ])
        .arg(format!("{source}/src/nvector/parallel/nvector_parallel.c"))
        // This SUNDIALS knows no MPI, and takes a communicator for an `int`. Nothing asks for one.
        .args(["-Wno-incompatible-pointer-types", "-Wno-int-conversion"])
        .arg(format!("-I{root}/include"))
        .args(["include", "src/sundials"].map(|folder| format!("-I{source}/{folder}")))
        .arg(format!("-L{root}/lib"))
        .args(["-lsundials_idas", "-lsundials_core", "-lm"])
        .status();
    assert!(status.is_ok_and(|status| status.success()), "mpicc failed");
    println!("cargo::rustc-env=PARALLEL_PEER={program}");
}
