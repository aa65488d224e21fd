//! Packages that we know nothing about.

use cudatrace_core::model::{Basis, Need, Severity, Status};

use super::{scan, with_wheels};

const EXTENSION: &str = r#"
    package demo 1.0 'Provides-Extra: gpu' 'Requires-Dist: nvidia-cublas-cu12 (==12.4.5.8) ; extra == "gpu"' \
        'Requires-Dist: nvidia-cublas-cu12 ; sys_platform == "win32"'
    extension() { empty $PACKAGE/demo-1.0.data/purelib/demo/_ext.cpython-311.so stubs/libcublas.so.12 "$@"; }
"#;
const REACHES: &str = "-Wl,-rpath,'$ORIGIN/../nvidia/cublas/lib'";

#[test]
fn the_extra_that_brings_a_library_is_the_fix_and_then_it_is_not_missing() {
    let sandbox = with_wheels(&format!("{EXTENSION} extension {REACHES}"), &["demo-1.0"]);
    let bare = scan(&sandbox, "demo-1.0.whl").expect(&["not-installed"]);
    assert_eq!(bare.status, Some(1));
    assert!(bare.fix().ends_with("demo-1.0.whl[gpu]'"), "{}", bare.fix());
    for target in ["'demo-1.0.whl[gpu]'", "'demo-*.whl[ GPU ]'"] {
        let outcome = scan(&sandbox, target).expect(&[]);
        let request = outcome.request("libcublas.so.12");
        assert_eq!(
            (outcome.status, request.status, request.evidence, &request.path),
            (Some(0), Status::Ok, Basis::Predicted, &None)
        );
    }
}

#[test]
fn a_library_that_a_requirement_brings_must_land_where_the_caller_looks() {
    let sandbox = with_wheels(&format!("{EXTENSION} extension"), &["demo-1.0"]);
    let outcome = scan(&sandbox, "'demo-1.0.whl[gpu]'").expect(&["not-on-search-path"]);
    let line =
        format!("{}\ncudatrace scan --python env --driver 580 'demo-1.0.whl[gpu]'", outcome.fix());
    sandbox.report(&line).expect(&[]);
}

#[test]
fn python_code_that_preloads_a_library_reaches_it() {
    let preload = "echo 'ctypes.CDLL(folder / \"libcublas.so.12\")' > $PACKAGE/demo-1.0.data/purelib/demo/__init__.py";
    scan(
        &with_wheels(&format!("{EXTENSION} extension; {preload}"), &["demo-1.0"]),
        "'demo-1.0.whl[gpu]'",
    )
    .expect(&[]);
}

#[test]
fn the_names_that_python_code_preloads_may_be_in_a_list_beside_it() {
    let preload = r#"cd $PACKAGE/*.data/purelib/demo; echo 'ctypes.CDLL(path)' > __init__.py
        echo '[{"library": "libcublas.so.12"}]' > _preload.json"#;
    let sandbox = with_wheels(&format!("{EXTENSION} extension; ({preload})"), &["demo-1.0"]);
    scan(&sandbox, "'demo-1.0.whl[gpu]'").expect(&[]);
}

#[test]
fn of_binaries_for_several_releases_of_a_library_one_is_enough() {
    let script = "package demo 1; for n in 4 5 6; do empty $n/libav.so.$n; empty $PACKAGE/demo/libcodec$n.so $n/*; done";
    let sandbox = with_wheels(script, &["demo-1"]);
    assert_eq!(scan(&sandbox, "demo-1.whl").finding("not-installed").libraries, ["libav.so.6"]);
    sandbox.report("LD_LIBRARY_PATH=5 cudatrace scan --python env demo-1.whl").expect(&[]);
}

#[test]
fn a_requirement_that_is_called_after_a_library_or_its_user_may_bring_it() {
    for (requirement, status) in [("librmm-cu12", 0), ("demo-core", 0), ("numpy", 1)] {
        let script = format!(
            "package demo 1 'Requires-Dist: {requirement}'; empty stubs/librmm.so; empty $PACKAGE/demo/_ext.so stubs/librmm.so"
        );
        let outcome = scan(&with_wheels(&script, &["demo-1"]), "demo-1.whl");
        assert_eq!(outcome.status, Some(status), "{requirement}");
    }
}

#[test]
fn what_is_installed_is_judged_and_a_conflict_is_told() {
    let installed = "nvidia nvidia-cublas-cu12 12.1.3.1 cublas libcublas.so.12";
    let sandbox =
        with_wheels(&format!("{EXTENSION} extension {REACHES}; {installed}"), &["demo-1.0"]);
    let outcome = scan(&sandbox, "'demo-1.0.whl[gpu]'").expect(&[]);
    assert_eq!(
        outcome.request("libcublas.so.12").winner().unwrap().describe(),
        "pip nvidia-cublas-cu12 12.1.3.1"
    );
    assert_eq!(
        outcome.finding("requirement-conflict").summary,
        "pip would replace nvidia-cublas-cu12"
    );
}

#[test]
fn several_wheels_are_judged_as_installed_together() {
    let provider =
        "package nvidia-cublas-cu12 12.4.5.8; empty $PACKAGE/nvidia/cublas/lib/libcublas.so.12";
    let sandbox = with_wheels(
        &format!("{EXTENSION} extension {REACHES}; {provider}"),
        &["demo-1.0", "nvidia-cublas-cu12-12.4.5.8"],
    );
    sandbox.build("mkdir house; cp *.whl house");
    for targets in ["*.whl", "house"] {
        assert!(scan(&sandbox, targets).expect(&[]).request("libcublas.so.12").path.is_some());
    }
}

#[test]
fn two_versions_of_a_package_are_each_judged() {
    let script = "for pair in 1:cublas.so.12 2:cudnn.so.9; do package demo ${pair%:*}; empty $PACKAGE/demo/_ext.so stubs/lib${pair#*:}; done";
    assert_eq!(
        scan(&with_wheels(script, &["demo-1", "demo-2"]), "*.whl").troubles(),
        ["libcublas.so.12", "libcudnn.so.9"]
    );
}

#[test]
fn a_library_of_the_same_package_counts_as_loaded() {
    let script = "package demo 1; empty $PACKAGE/demo/lib/libhelper.so; empty $PACKAGE/demo/_ext.so $PACKAGE/demo/lib/*";
    scan(&with_wheels(script, &["demo-1"]), "demo-1.whl").expect(&[]).finding("no-cuda-requests");
}

#[test]
fn a_name_among_the_constants_is_a_warning_and_a_sentence_is_nothing() {
    let named = |text: &str| {
        let script = format!("package demo 1; empty $PACKAGE/demo/_ext.so -DNAMES='\"{text}\"'");
        scan(&with_wheels(&script, &["demo-1"]), "demo-1.whl")
    };
    let outcome = named("libcudnn.so.9").expect(&["not-installed"]);
    assert_eq!((outcome.status, outcome.report.findings[0].severity), (Some(0), Severity::Warning));
    assert_ne!(outcome.request("libcudnn.so.9").need, Need::Required);
    for text in
        ["could not load libcudnn.so.9", "libcudnn.so bindings", "libnvrtc.so.", "libcurl.so.4"]
    {
        assert_eq!(named(text).expect(&[]).report.requests, [], "{text}");
    }
}

#[test]
fn plug_ins_and_other_builds_are_optional() {
    let script = r"
        package demo 1; empty $PACKAGE/demo/_ext.so
        empty stubs/libcudart.so.11.0; empty stubs/libamdhip64.so.6
        empty $PACKAGE/demo/libdemo_cuda118.so stubs/libcudart.so.11.0
        empty $PACKAGE/demo/libdemo_cuda124.so stubs/libcudart.so.12
        empty $PACKAGE/demo/libdemo_rocm.so stubs/libamdhip64.so.6
        empty $PACKAGE/demo/libdemo_fast.so stubs/libnvinfer.so.10";
    let sandbox = with_wheels(script, &["demo-1"]);
    assert_eq!(scan(&sandbox, "demo-1.whl").troubles(), ["libcudart.so.12"]);
    sandbox.build("empty eleven/libcudart.so.11.0");
    sandbox
        .report("LD_LIBRARY_PATH=$PWD/eleven cudatrace scan --python env --driver 580 demo-1.whl")
        .expect(&[]);
}

#[test]
fn a_bundled_cudnn_dispatcher_needs_the_rest_of_cudnn() {
    let script = "package demo 1; empty $PACKAGE/demo.libs/libcudnn-74a4c495.so.9.1.0; empty $PACKAGE/demo/_ext.so $PACKAGE/demo.libs/*";
    let outcome = scan(&with_wheels(script, &["demo-1"]), "demo-1.whl").expect(&["not-installed"]);
    assert_eq!(
        outcome.troubles(),
        ["libcudnn_cnn.so.9", "libcudnn_graph.so.9", "libcudnn_ops.so.9"]
    );
    assert!(outcome.fix().contains("'nvidia-cudnn-cu12==9.1.*'"), "{}", outcome.fix());
    let before_wheels = with_wheels(&script.replace("9.1.0", "8.1.1"), &["demo-1"]);
    assert!(scan(&before_wheels, "demo-1.whl").fix().contains("'nvidia-cudnn-cu12==8.8.*'"));
}

#[test]
fn a_library_that_is_not_cuda_and_a_runtime_that_is_too_old_are_reported() {
    let script = r"
        package needy 1; empty stubs/libmpi.so.12; empty $PACKAGE/needy/_ext.so stubs/libmpi.so.12
        echo 'GLIBC_2.999 { global: *; };' > map; empty stubs/libm.so.6 -DDEFINES=future -Wl,--version-script=map
        package modern 1; empty $PACKAGE/modern/_ext.so -DUSES=future stubs/libm.so.6";
    let sandbox = with_wheels(script, &["needy-1", "modern-1"]);
    assert_eq!(
        scan(&sandbox, "needy-1.whl").expect(&["not-installed"]).troubles(),
        ["libmpi.so.12"]
    );
    assert!(
        scan(&sandbox, "modern-1.whl").expect(&["host-runtime"]).report.findings[0]
            .cause
            .contains("GLIBC_2.999")
    );
}

#[test]
fn another_cpu_is_unknown_and_another_python_is_judged() {
    let script = r"
        TAG=cp311-cp311-manylinux2014_s390x package far 1; empty $PACKAGE/far/_ext.so stubs/libcudnn.so.9
        TAG=cp36-cp36m-manylinux1_$(uname -m) package old 1; empty $PACKAGE/old/_ext.so stubs/libcudnn.so.9";
    let sandbox = with_wheels(script, &["far-1", "old-1"]);
    let far = scan(&sandbox, "far-1.whl").expect(&["not-judged"]);
    assert_eq!(far.request("libcudnn.so.9").status, Status::Unknown);
    far.finding("other-platform");
    assert!(
        scan(&sandbox, "old-1.whl")
            .expect(&["not-installed"])
            .finding("other-platform")
            .summary
            .ends_with("Python 3.6")
    );
}

#[test]
fn a_library_a_program_and_a_folder_can_be_targets() {
    let script = "empty app/libwork.so stubs/libcublas.so.12; opener app/bin/tool stubs/libcudart.so.12; ln -s . app/loop";
    let sandbox = with_wheels(script, &[]);
    assert_eq!(scan(&sandbox, "app/libwork.so").troubles(), ["libcublas.so.12"]);
    assert_eq!(scan(&sandbox, "app/bin/tool").troubles(), ["libcudart.so.12"]);
    assert_eq!(scan(&sandbox, "app").troubles(), ["libcublas.so.12", "libcudart.so.12"]);
    sandbox.report("LD_LIBRARY_PATH=stubs cudatrace scan --driver 580 app").expect(&[]);
}

#[test]
fn a_scan_runs_no_code_and_writes_only_to_its_cache() {
    let script = "package demo 1; echo '__attribute__((constructor)) void f(void) { creat(\"ran\", 0600); }' > f.c
        SOURCE=f.c lib $PACKAGE/demo/_ext.so -include fcntl.h";
    let sandbox = with_wheels(script, &["demo-1"]);
    let before = sandbox.build("find . -name .cache -prune -o -print | sort");
    sandbox.build("cudatrace scan demo-1.whl demo-1/demo/_ext.so");
    assert_eq!(sandbox.build("find . -name .cache -prune -o -print | sort"), before);
}
