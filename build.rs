//! Generates the bindings that sundials-sys lacks, and compiles our own C.

use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=vendor");
    let root = PathBuf::from(
        env::var_os("DEP_SUNDIALS_ROOT").expect("sundials-sys says where it built SUNDIALS"),
    );
    let include = root.join("include");
    // SUNDIALS' types stay those of sundials-sys.
    let extras = bindings(&include, "bindings", "IDABBD.*|IDAGetSolution");
    write_bindings(extras.allowlist_recursively(false), "bindings");
    if env::var_os("CARGO_FEATURE_REFERENCE").is_some() {
        build_plain_driver(&root, &include);
    }
    link_idas_first(&root);
}

/// Compiles and binds the plain C driver, and the C problems if they are asked for.
fn build_plain_driver(root: &Path, include: &Path) {
    let mut c = cc::Build::new();
    // The driver is a baseline for speed and an oracle for bits, in every profile.
    c.std("c11").opt_level(3).debug(false).include(include);
    if !c.get_compiler().is_like_msvc() {
        c.flag("-ffp-contract=off");
    }
    c.files(["vendor/driver.c", "vendor/driver_instance.c"]);
    let mut items = bindings(include, "driver", "plain_.*");
    if env::var_os("CARGO_FEATURE__C_PROBLEMS").is_some() {
        let entries = fs::read_dir("vendor/problems").expect("the package has its C problems");
        let paths = entries.map(|entry| entry.expect("the folder is readable").path());
        let mut sources: Vec<_> = paths
            .filter(|path| path.extension() == Some("c".as_ref()))
            .collect();
        sources.sort();
        c.files(sources).file("vendor/sensitivity.c");
        items = (items
            .header("vendor/problems.h")
            .header("vendor/sensitivity.h"))
        .allowlist_function("cproblem_.*");
        let build_type = cmake_build_type(root).unwrap_or_else(|| "unknown".to_owned());
        println!("cargo::rustc-env=SUNDIALS_BUILD_TYPE={build_type}");
    }
    c.compile("plain_driver");
    write_bindings(items.derive_default(true).prepend_enum_name(false), "plain");
}

/// How sundials-sys had SUNDIALS compiled. Anything but `Release` is too slow for a baseline.
fn cmake_build_type(root: &Path) -> Option<String> {
    let cache = fs::read_to_string(root.join("build/CMakeCache.txt")).ok()?;
    let entry = cache
        .lines()
        .find(|line| line.starts_with("CMAKE_BUILD_TYPE:"))?;
    Some(entry.split_once('=')?.1.to_owned())
}

/// IDAS holds all of IDA under the same names. If another crate turns on the feature `ida`,
/// sundials-sys lists IDA first, and the linker would take from both. So we name IDAS ahead of it.
fn link_idas_first(root: &Path) {
    let folder = root.join("lib");
    println!("cargo::rustc-link-search=native={}", folder.display());
    println!("cargo::rustc-link-lib=static=sundials_idas");
}

/// Selects the items of `vendor/{header}.h` that match `items`.
fn bindings(include: &Path, header: &str, items: &str) -> bindgen::Builder {
    bindgen::Builder::default()
        .header(format!("vendor/{header}.h"))
        .clang_arg(format!("-I{}", include.display()))
        .allowlist_function(items)
        .allowlist_type(items)
        .allowlist_var(items)
}

fn write_bindings(items: bindgen::Builder, name: &str) {
    let bindings = items
        .layout_tests(false)
        .generate_comments(false)
        .formatter(bindgen::Formatter::None)
        .generate()
        .expect("bindgen needs libclang: see Install in the README");
    // This bindgen predates edition 2024, where extern blocks are unsafe.
    let code = bindings
        .to_string()
        .replace("extern \"C\" {", "unsafe extern \"C\" {");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join(format!("{name}.rs")), code).expect("OUT_DIR is writable");
}
