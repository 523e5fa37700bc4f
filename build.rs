//! Generates the bindings that sundials-sys lacks, and compiles our own C.

use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=vendor");
    let root = PathBuf::from(
        env::var_os("DEP_SUNDIALS_ROOT").expect("sundials-sys says where it built SUNDIALS"),
    );
    warn_if_ida_is_linked(&root);
    write_bindings(&root.join("include"), "bindings", "IDABBD.*|IDAGetSolution");
}

/// IDA and IDAS export the same names, so a program must link only one of them.
fn warn_if_ida_is_linked(root: &Path) {
    if root.join("include/ida/ida.h").exists() {
        println!(
            "cargo::warning=Another crate has turned on the `ida` feature of sundials-sys (it is \
             one of its default features). sundials-ida links IDAS, which contains all of IDA \
             under the same names, so linking may fail with duplicate symbols. Find that crate \
             with `cargo tree -e features -i sundials-sys`, and give its dependency \
             `default-features = false` and the feature `idas`."
        );
    }
}

/// Binds the items of `vendor/{header}.h` that match `items`. SUNDIALS' types stay those of
/// sundials-sys.
fn write_bindings(include: &Path, header: &str, items: &str) {
    let bindings = bindgen::Builder::default()
        .header(format!("vendor/{header}.h"))
        .clang_arg(format!("-I{}", include.display()))
        .allowlist_function(items)
        .allowlist_type(items)
        .allowlist_var(items)
        .allowlist_recursively(false)
        .layout_tests(false)
        .generate_comments(false)
        .formatter(bindgen::Formatter::None)
        .generate()
        .expect("bindgen needs libclang: see Prerequisites in the README");
    // This bindgen predates edition 2024, where extern blocks are unsafe.
    let code = bindings
        .to_string()
        .replace("extern \"C\" {", "unsafe extern \"C\" {");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join(format!("{header}.rs")), code).expect("OUT_DIR is writable");
}
