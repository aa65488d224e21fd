//! One fault has one answer, whichever command meets it.

use itertools::Itertools;

use crate::smoke::DRIVER;
use crate::support::Sandbox;

/// A healthy environment whose one package needs the driver and cuFFT. `app` builds it again.
const HEALTHY: &str = r#"
    venv env
    mv driver/libcuda.so.1 driver/libcuda.so.550.54.15; ln -s libcuda.so.550.54.15 driver/libcuda.so.1
    CUFFT=$SITE/nvidia/cufft/lib
    app() {
        empty $SITE/app/_ext.so driver/libcuda.so.1 "$@" -Wl,--enable-new-dtags,-rpath,'$ORIGIN/../nvidia/cufft/lib'
        installed app 1.0 app/_ext.so
    }
    echo 'libcufft.so.11 { global: *; };' > versions
    nvidia nvidia-cufft-cu12 11.0.2.54 cufft libcufft.so.11 -DDEFINES=cufftCreate -Wl,--version-script=versions
    app $CUFFT/libcufft.so.11 -DUSES=cufftCreate
"#;
const IMPORT: &str = "env/bin/python $PWD/env/lib/python3.11/site-packages/app/_ext.so";

struct Fault {
    code: &'static str,
    /// What is done to the healthy environment.
    damage: &'static str,
    variables: &'static str,
    /// The command lines that can meet it.
    lines: Vec<String>,
}

/// One that the loader meets. The log is what the program printed.
fn of_loading(code: &'static str, damage: &'static str, variables: &'static str) -> Fault {
    let lines = vec![
        format!("cudatrace {IMPORT} --fail"),
        "cudatrace scan env".to_owned(),
        "cudatrace doctor --python env".to_owned(),
        format!("{IMPORT} > job.log; cudatrace explain --python env job.log"),
    ];
    Fault { code, damage, variables, lines }
}

/// One that the driver reports by `error`.
fn of_driver(code: &'static str, error: u32, variables: &'static str) -> Fault {
    let lines = vec![
        format!("cudatrace {IMPORT} --fail"),
        format!("cudatrace sh -c '{IMPORT}; kill -ABRT $$'"),
        "cudatrace scan env".to_owned(),
        "cudatrace doctor --python env".to_owned(),
        "cudatrace smoke --python env".to_owned(),
        format!("cudatrace explain --no-host 'cuInit returned {error}'"),
    ];
    Fault { code, damage: "", variables, lines }
}

fn faults() -> Vec<Fault> {
    let smi = "| NVIDIA-SMI 450.51.05  Driver Version: 450.51.05  CUDA Version: 11.0 |";
    vec![
        of_loading("not-installed", "rm -r $SITE/nvidia*", ""),
        of_loading(
            "other-version",
            "rm -r $SITE/nvidia*; nvidia nvidia-cufft 12.0.0.15 cufft libcufft.so.12",
            "",
        ),
        of_loading("not-on-search-path", "mkdir -p cuda/lib64; mv $CUFFT/* cuda/lib64; rm -r $SITE/nvidia*", "CUDA_HOME=$PWD/cuda"),
        of_loading("damaged-file", ": > $CUFFT/libcufft.so.11", ""),
        of_loading(
            "shadowed",
            "echo 'OLD { global: *; };' > old.map; empty old/libcufft.so.11 -Wl,--version-script=old.map",
            "LD_LIBRARY_PATH=$PWD/old:$LD_LIBRARY_PATH",
        ),
        of_loading(
            "wrong-soname",
            "echo 'libcufft.so.12 { global: *; };' > new.map; empty $CUFFT/libcufft.so.12 -Wl,--version-script=new.map
             ln -sf libcufft.so.12 $CUFFT/libcufft.so.11",
            "",
        ),
        of_loading(
            "unversioned-name",
            "empty link/libcufft.so; app link/libcufft.so",
            "",
        ),
        of_driver("device-not-ready", 802, "STAND_IN_FAULT=cuInit:802"),
        of_driver("device-not-ready", 999, "STAND_IN_FAULT=cuInit:999"),
        of_driver("device-not-ready", 805, "STAND_IN_FAULT=cuInit:805"),
        of_driver("driver-mismatch", 803, "STAND_IN_FAULT=cuInit:803"),
        of_driver("driver-mismatch", 804, "STAND_IN_FAULT=cuInit:804"),
        Fault {
            code: "driver-too-old",
            damage: "torch 2.5.1 11.8",
            variables: "LD_LIBRARY_PATH=",
            lines: vec![
                "cudatrace scan env --driver 450.51.05".to_owned(),
                "cudatrace doctor --python env --driver 450.51.05".to_owned(),
                "cudatrace compat driver=450.51.05 cuda=11.8".to_owned(),
                format!("cudatrace explain --no-host '{smi} Cuda compilation tools, release 11.8'"),
            ],
        },
        Fault {
            code: "gpu-arch-unsupported",
            damage: "torch 2.5.1 12.4 -DSASS=90",
            variables: "STAND_IN_ARCH=80",
            lines: vec![
                "cudatrace env/bin/python env/lib/*/*/torch/_C.so libcuda.so.1 --fail".to_owned(),
                "cudatrace scan env".to_owned(),
                "cudatrace scan env --gpu sm_80".to_owned(),
                "cudatrace doctor --python env".to_owned(),
            ],
        },
    ]
}

#[test]
fn every_command_gives_a_fault_the_same_code_severity_and_first_fix() {
    let mut disagreements = Vec::new();
    for Fault { code, damage, variables, lines } in faults() {
        let sandbox = Sandbox::with(&format!("{DRIVER}{HEALTHY}{damage}"));
        let answer = |line: &String| {
            let setup = format!("export LD_LIBRARY_PATH=$PWD/driver; export _ {variables}");
            let findings = sandbox.report(&format!("{setup}\n{line}")).report.findings;
            let first = findings.first()?;
            let fix = first.fixes.first().map(|fix| fix.command.clone());
            Some((first.code.to_string(), first.severity, fix))
        };
        let answers = lines.iter().map(answer).collect_vec();
        let has_code = answers[0].as_ref().is_some_and(|(first, ..)| first == code);
        if !has_code || !answers.iter().all_equal() {
            let each = lines.iter().zip(answers).map(|(line, it)| format!("  {line}\n    {it:?}"));
            disagreements.push(format!("{code}\n{}", each.format("\n")));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

#[test]
fn no_command_complains_of_the_healthy_twin() {
    let sandbox = Sandbox::with(&format!("{DRIVER}{HEALTHY}"));
    for words in [IMPORT, "scan env", "doctor --python env"] {
        sandbox.report(&format!("LD_LIBRARY_PATH=$PWD/driver cudatrace {words}")).expect(&[]);
    }
}
