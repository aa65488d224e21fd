//! Each way to install gives a `cudatrace` that works outside the checkout.

use std::process::Command;

use super::{LIST_GPUS, UNREACHABLE, with_driver};
use crate::support::inputs::{input, python, wheel};
use crate::support::{Sandbox, repository};

/// Runs `script` with the developer's own tools and settings.
fn prepare(sandbox: &Sandbox, script: &str) {
    let script = format!("PATH=$PATH:{}; {script}", input("tools/bin"));
    assert!(
        Command::new("bash")
            .args(["-ec", &script])
            .current_dir(sandbox.root())
            .status()
            .unwrap()
            .success()
    );
}

fn traces_and_scans(sandbox: &Sandbox, folder: &str) {
    let run = |arguments: &str| {
        sandbox
            .report(&format!("export LD_LIBRARY_PATH=$PWD/driver; {folder}/cudatrace {arguments}"))
    };
    assert_eq!(
        run(&format!("{} {LIST_GPUS}", python("tensorflow-2.16.1"))).troubles(),
        UNREACHABLE
    );
    let scan =
        format!("scan --python {} '{}[and-cuda]'", input("python311"), wheel("tensorflow-2.16.1"));
    assert_eq!(run(&scan).troubles(), UNREACHABLE);
}

#[test]
#[ignore = "needs the real inputs"]
fn the_wheel_installs_with_pip_and_uv_and_runs_on_glibc_2_17() {
    let sandbox = with_driver();
    prepare(
        &sandbox,
        &format!(
            "{} dist; wheel=$(ls dist/cudatrace-*-py3-none-*manylinux2014*.whl)
            {} -m pip install -q --no-index --prefix by-pip $wheel
            UV_TOOL_DIR=tools UV_TOOL_BIN_DIR=by-uv uv tool install -q --offline --python {} $wheel",
            repository("scripts/build-wheel").display(),
            python("tensorflow-1.4.1"),
            python("python311"),
        ),
    );
    traces_and_scans(&sandbox, "by-pip/bin");
    traces_and_scans(&sandbox, "by-uv");

    let old = input("glibc-2.17/x86_64-conda-linux-gnu/sysroot/lib64");
    sandbox.build(&format!("patchelf --set-interpreter {old}/ld-linux-x86-64.so.2 --force-rpath --set-rpath {old} by-pip/bin/cudatrace"));
    assert!(
        sandbox
            .text("LD_DEBUG=files by-pip/bin/cudatrace --version")
            .contains(&format!("init: {old}/libc.so.6"))
    );
    traces_and_scans(&sandbox, "by-pip/bin");
}

#[test]
#[ignore = "needs the real inputs"]
fn cargo_installs_the_last_commit() {
    let sandbox = with_driver();
    prepare(
        &sandbox,
        &format!(
            "cargo install -q --locked --git file://{} --root by-cargo cudatrace",
            repository("").display()
        ),
    );
    traces_and_scans(&sandbox, "by-cargo/bin");
}
