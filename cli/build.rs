//! Builds the shim, which the binary embeds.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    let variable = |name| env::var(name).expect("cargo sets this for a build script");
    let (target, folder) = (variable("TARGET"), PathBuf::from(variable("OUT_DIR")).join("shim"));
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--locked", "--package", "cudatrace-shim", "--profile", "shim"]);
    cargo.args(["--target", &target, "--target-dir"]).arg(&folder);
    // Flags that suit the binary, such as a sanitizer's or a static C library, would break the shim.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "").env_remove("RUSTC_WORKSPACE_WRAPPER");
    // zig drops libdl.so.2, which the shim needs. It uses nothing new of glibc, so the usual linker will do.
    let linker = format!("CARGO_TARGET_{}_LINKER", target.to_uppercase().replace('-', "_"));
    if env::var(&linker).is_ok_and(|path| path.contains("zigcc")) {
        cargo.env_remove(linker);
    }
    assert!(cargo.status().expect("cargo runs").success(), "the shim did not build");

    let shim = folder.join(target).join("shim/libcudatrace_shim.so");
    let mut hasher = DefaultHasher::new();
    fs::read(&shim).expect("the shim was built").hash(&mut hasher);
    println!("cargo::rustc-env=SHIM_PATH={}", shim.display());
    println!("cargo::rustc-env=SHIM_HASH={:016x}", hasher.finish());
    for input in ["../shim", "../event", "../Cargo.toml"] {
        println!("cargo::rerun-if-changed={input}");
    }
}
