//! The shim for 64-bit Arm, under qemu, on the traps that start no other program.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::AtomicU64;

use cudatrace_core::files::Files;
use cudatrace_core::host::{Environment, LoaderSetup};
use cudatrace_core::loader::Loader;
use cudatrace_core::trace::{Trace, replay};
use itertools::Itertools;

use crate::support::inputs::input;
use crate::support::traps::Trap;
use crate::support::{Sandbox, repository};

const TARGET: &str = "aarch64-unknown-linux-gnu";
const TRAPS: &str = "allocator constructors descriptors_closed errors_and_errno first_free_descriptor fork_without_exec \
    missing_version namespaces origin_in_name plugin_lacks_needed rpath rpath_not_inherited runpath static_tls threads \
    undefined_symbol unseen_close unwinding weak_dlopen";

#[test]
#[ignore = "needs the real inputs and qemu-user"]
fn the_shim_changes_no_trap_and_sees_what_it_sees_natively() {
    let (compiler, root) = (
        input("aarch64/bin/aarch64-conda-linux-gnu-gcc"),
        input("aarch64/aarch64-conda-linux-gnu/sysroot"),
    );
    let build = Sandbox::new();
    let mut cargo = Command::new(input("aarch64/bin/cargo"));
    cargo.args([
        "build",
        "-q",
        "--locked",
        "-p",
        "cudatrace-shim",
        "--profile",
        "shim",
        "--target",
        TARGET,
        "--target-dir",
        &build.path(""),
    ]);
    cargo
        .env("RUSTC", input("aarch64/bin/rustc"))
        .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", &compiler);
    assert!(cargo.current_dir(repository("")).status().unwrap().success());
    let shim = build.path("cudatrace-shim.so");
    std::fs::rename(build.path(&format!("{TARGET}/shim/libcudatrace_shim.so")), &shim).unwrap();

    let gcc = build
        .build(&format!("dirname $({compiler} -print-file-name=libgcc_s.so.1)"))
        .trim()
        .to_owned();
    for name in TRAPS.split_whitespace() {
        let (trap, sandbox) = (Trap::read(name), Sandbox::new());
        trap.build(&sandbox, &compiler);
        let libraries = [format!("{root}/lib64"), gcc.clone()];
        let path =
            trap.directives("path").into_iter().map(str::to_owned).chain(libraries).join(":");
        // A log is a file that begins with its token.
        sandbox.build("printf '\\1' > log; truncate -s 16M log");
        let run = |more: &str| {
            sandbox.shell(&format!(
                "exec qemu-aarch64 -L {root} -E LD_LIBRARY_PATH={path} {more} ./main"
            ))
        };
        let traced = run(&format!("-E LD_PRELOAD={shim} -E CUDATRACE_LOG={:016x}$PWD/log", 1));
        assert_eq!(traced, run(""), "{name}");
        trap.is_armed(&traced);

        let bytes = std::fs::read(sandbox.path("log")).unwrap();
        let words = bytes
            .as_chunks()
            .0
            .iter()
            .map(|word| AtomicU64::new(u64::from_le_bytes(*word)))
            .collect_vec();
        let mut trace = Trace::new(0, Path::new("/"), Environment::default());
        trace.follow(cudatrace_event::Log::new(&words).unwrap());
        // The kernel ran qemu, and the program's machine is the one whose C library it has.
        trace.images.remove(0);
        trace
            .images
            .iter_mut()
            .for_each(|image| image.executable = Some(sandbox.path("main").into()));
        let (setup, mut files) = (LoaderSetup::read(&Files::under(&root)), Files::real());
        files.lay_link(
            Path::new("/lib/ld-linux-aarch64.so.1"),
            &Path::new(&root).join("lib64/ld-linux-aarch64.so.1"),
        );
        trap.is_seen(&replay(&trace, Loader { files: &files, setup: &setup }, None).requests);
    }
}
