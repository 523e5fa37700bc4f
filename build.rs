//! Generates the bindings that sundials-sys lacks, and compiles our own C.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=vendor");
    println!("cargo::rerun-if-env-changed=SUNDIALS_INCLUDE_DIR");
    match build() {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            println!(
                "cargo::error={}. To use the SUNDIALS that comes with sundials-ida, turn on its \
                 feature `bundled`; see Install in its README",
                message.trim().replace('\n', " ")
            );
            ExitCode::FAILURE
        }
    }
}

fn build() -> Result<(), String> {
    // sundials-sys sets it if it has built SUNDIALS, as it also does when it finds none installed.
    let root = env::var_os("DEP_SUNDIALS_ROOT").map(PathBuf::from);
    let named = env::var_os("SUNDIALS_INCLUDE_DIR").map(PathBuf::from);
    if let (Some(named), Some(_), None) = (&named, &root, env::var_os("CARGO_FEATURE_BUNDLED")) {
        return Err(format!(
            "SUNDIALS_INCLUDE_DIR is {}, but sundials-sys has built its own SUNDIALS. Check that the \
             folder holds idas/idas.h of SUNDIALS 7 and that no crate turns on `build_libraries`, and \
             then run `cargo clean -p sundials-sys`",
            named.display()
        ));
    }
    let include = root.as_ref().map(|root| root.join("include")).or(named);
    let items = "IDABBD.*|IDAGetSolution|IDAGetNumConstraintFails|RawContext|BOUND_.*";
    // SUNDIALS' types stay those of sundials-sys.
    let extras =
        bindings(include.as_deref(), "bindings", items).allowlist_type("SUNLoggerQueueMsgFn");
    let code = write_bindings(extras.allowlist_recursively(false), "bindings")?;
    for (cfg, item) in [
        ("sundials_has_logger_hook", "SUNLoggerQueueMsgFn"),
        (
            "sundials_counts_constraint_fails",
            "IDAGetNumConstraintFails",
        ),
    ] {
        println!("cargo::rustc-check-cfg=cfg({cfg})");
        if code.contains(item) {
            println!("cargo::rustc-cfg={cfg}");
        }
    }
    if env::var_os("CARGO_FEATURE_REFERENCE").is_some() {
        build_plain_driver(root.as_deref(), include.as_deref())?;
    }
    link_idas_first(root.as_deref());
    Ok(())
}

/// Compiles and binds the plain C driver, and the C problems if they are asked for.
fn build_plain_driver(root: Option<&Path>, include: Option<&Path>) -> Result<(), String> {
    let mut c = cc::Build::new();
    // The driver is a baseline for speed and an oracle for bits, in every profile.
    c.std("c11").opt_level(3).debug(false).includes(include);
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
        let build_type = root
            .and_then(cmake_build_type)
            .unwrap_or_else(|| "unknown".to_owned());
        println!("cargo::rustc-env=SUNDIALS_BUILD_TYPE={build_type}");
    }
    c.compile("plain_driver");
    write_bindings(items.derive_default(true).prepend_enum_name(false), "plain").map(drop)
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
fn link_idas_first(root: Option<&Path>) {
    let Some(root) = root else {
        return println!("cargo::rustc-link-lib=dylib=sundials_idas");
    };
    println!(
        "cargo::rustc-link-search=native={}",
        root.join("lib").display()
    );
    println!("cargo::rustc-link-lib=static=sundials_idas");
}

/// Selects the items of `vendor/{header}.h` that match `items`.
fn bindings(include: Option<&Path>, header: &str, items: &str) -> bindgen::Builder {
    bindgen::Builder::default()
        .header(format!("vendor/{header}.h"))
        .clang_args(include.map(|folder| format!("-I{}", folder.display())))
        .allowlist_function(items)
        .allowlist_type(items)
        .allowlist_var(items)
}

fn write_bindings(items: bindgen::Builder, name: &str) -> Result<String, String> {
    let bindings = items
        .layout_tests(false)
        .generate_comments(false)
        .formatter(bindgen::Formatter::None)
        .generate()
        .map_err(|error| error.to_string())?;
    // This bindgen predates edition 2024, where extern blocks are unsafe.
    let code = bindings
        .to_string()
        .replace("extern \"C\" {", "unsafe extern \"C\" {");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join(format!("{name}.rs")), &code).expect("OUT_DIR is writable");
    Ok(code)
}
