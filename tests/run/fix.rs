//! `--fix`.

use crate::support::Sandbox;

const ENVIRONMENT: &str = r"
    venv env
    nvidia nvidia-nvjitlink-cu12 12.4.127 nvjitlink libnvJitLink.so.12 -DDEFINES=__nvJitLinkComplete_12_4
    nvidia nvidia-cusparse-cu12 12.3.1.170 cusparse libcusparse.so.12 -DUSES=__nvJitLinkComplete_12_4 $SITE/nvidia/nvjitlink/lib/* \
        -Wl,--enable-new-dtags,-rpath,'$ORIGIN/../../nvjitlink/lib'
    empty old/libnvJitLink.so.12
    extension() { empty $SITE/demo/_ext.so $SITE/nvidia/cusparse/lib/* $@; installed demo 1 demo/_ext.so; }
";
const IMPORT: &str = "env/bin/python env/lib/python3.11/site-packages/demo/_ext.so";

#[test]
fn a_library_is_linked_with_what_it_needs_on_the_first_try_and_nothing_else_is_touched() {
    let sandbox = Sandbox::with(&format!("{ENVIRONMENT} extension"));
    let files = || {
        sandbox.build("find . -path ./.cache -prune -o -type f,l ! -name report.json -print | sort")
    };
    let before = files();
    let outcome = sandbox.report(&format!("cudatrace --fix {IMPORT}")).expect(&[]);
    assert_eq!((outcome.stdout.lines().count(), &outcome.stdout[..6]), (1, "loaded"));
    assert_eq!(files(), before);
    let cure = outcome.report.cure.unwrap();
    assert!(
        cure.libraries.len() == 2
            && cure.folder.unwrap().starts_with(sandbox.path(".cache/cudatrace"))
    );
    let permanent = cure.permanent.unwrap().command.unwrap();
    assert!(sandbox.text(&format!("{permanent}\n{IMPORT}")).starts_with("loaded"));
}

#[test]
fn a_wrong_copy_is_beaten_with_the_users_path_left_in_place() {
    let sandbox = Sandbox::with(&format!(
        "{ENVIRONMENT} extension -Wl,-rpath,'$ORIGIN/../nvidia/cusparse/lib'"
    ));
    let outcome =
        sandbox.report(&format!("LD_LIBRARY_PATH=$PWD/old cudatrace --fix {IMPORT}")).expect(&[]);
    assert!(
        outcome.stdout.starts_with("loaded")
            && outcome.stderr.contains("--fix puts the right libnvJitLink.so.12")
    );
    assert!(outcome.report.processes[0].environment["LD_LIBRARY_PATH"].ends_with("/old"));
    let text = sandbox.text(&format!("LD_LIBRARY_PATH=$PWD/old cudatrace --fix {IMPORT}"));
    assert!(text.contains("to keep") && text.contains("unset LD_LIBRARY_PATH"), "{text}");
}

#[test]
fn what_no_scan_can_foresee_is_learnt_from_an_earlier_run_and_forgotten_once_it_is_mended() {
    let sandbox = Sandbox::with(
        r"opener bin/main; empty lib/libcudnn.so.9 -Wl,--enable-new-dtags,-rpath,'$ORIGIN'; empty lib/libcudnn_ops.so.9",
    );
    let run = |setup: &str| {
        sandbox
            .report(&format!("{setup} cudatrace --fix bin/main libcudnn.so.9 +libcudnn_ops.so.9"))
    };
    let first = run("");
    assert!(first.stderr.contains("runs as it is") && first.stdout.starts_with("failed"));
    let second = run("").expect(&[]);
    assert!(!second.stdout.contains("failed") && second.report.cure.is_some(), "{}", second.stdout);
    assert!(run("LD_LIBRARY_PATH=$PWD/lib").expect(&[]).report.cure.is_none());
}

#[test]
fn a_program_and_a_script_are_cured_too() {
    let sandbox = Sandbox::with(&format!(
        "{ENVIRONMENT} extension; put train \"#!$PWD/env/bin/python $SITE/demo/_ext.so\"; chmod +x train
        empty app/lib/libcudart.so.12; opener app/bin/main app/lib/libcudart.so.12"
    ));
    assert!(sandbox.report("cudatrace --fix ./train").stdout.starts_with("loaded"));
    assert_eq!(sandbox.report("cudatrace --fix app/bin/main").expect(&[]).status, Some(0));
}

#[test]
fn without_a_local_cure_the_program_runs_once_as_it_is() {
    let sandbox = Sandbox::with(&format!("{ENVIRONMENT} extension; rm -r $SITE/nvidia*"));
    let outcome = sandbox.report(&format!("cudatrace --fix {IMPORT} --fail"));
    assert_eq!(outcome.complaints()[0], "not-installed");
    assert!(
        outcome.stderr.contains("found no right copy on this machine")
            && outcome.report.cure.is_none()
    );
    assert_eq!((outcome.status, outcome.stdout.lines().count()), (Some(1), 1));
}

#[test]
fn a_damaged_folder_of_links_is_mended() {
    let sandbox = Sandbox::with(&format!("{ENVIRONMENT} extension; cudatrace --fix {IMPORT}"));
    for damage in [
        "rm $link; : > $link",
        "rm $link; mkdir -p $link/inside",
        "ln -sf /absent $link",
        ": > ${link%/*}/libc.so.6",
        "rm -r ${link%/*}; : > ${link%/*}",
    ] {
        sandbox
            .build(&format!("link=$(echo .cache/cudatrace/links/*/libcusparse.so.12); {damage}"));
        let outcome = sandbox.report(&format!("cudatrace --fix {IMPORT}")).expect(&[]);
        assert!(outcome.stdout.starts_with("loaded"), "{damage}");
    }
}
