//! A clear message that names the cause, and the program still runs if it can.

use crate::support::Sandbox;

#[test]
fn a_program_that_cannot_start_gets_the_status_that_env_gives() {
    let sandbox =
        Sandbox::with("touch plain; printf '#!/absent\\n' > script; chmod +x script; mkdir folder");
    for (arguments, message) in [
        ("absent", "cannot run absent: command not found\n127"),
        ("./absent", "cannot run ./absent: no such file\n127"),
        ("./plain", "it is not executable (permission denied)\n126"),
        ("./folder", "it is a folder\n126"),
        ("./script", "the interpreter that it names is not installed\n127"),
        ("$'\\xff\\e[2J'", "cannot run \\xff\\u{1b}[2J: command not found\n127"),
        ("-o /absent/report true", "No such file or directory (os error 2)\n2"),
        ("--strict", "For more information, try '--help'.\n2"),
    ] {
        let text = sandbox.text(&format!("cudatrace {arguments}; echo -n $?"));
        assert!(text.ends_with(message), "{arguments}: {text}");
    }
}

#[test]
fn tracing_needs_no_writable_folder() {
    let sandbox =
        Sandbox::with("opener main; touch file; mkdir -p open/cudatrace; chmod 777 open/cudatrace");
    for (cache, reason) in [
        ("file", "Not a directory"),
        ("with space", "cannot hold"),
        ("open", "another user can write"),
    ] {
        let line = format!(
            "TMPDIR=/absent XDG_CACHE_HOME=\"$PWD/{cache}\" cudatrace sh -c './main libcudnn.so.8; :'"
        );
        let outcome = sandbox.report(&line).expect(&["not-installed"]);
        assert!(
            outcome.stderr.contains(reason) && outcome.stderr.lines().count() == 1,
            "{}",
            outcome.stderr
        );
        assert!(
            outcome.report.processes.iter().all(|it| !it.environment.contains_key("LD_PRELOAD"))
        );
    }
}

#[test]
fn a_damaged_shim_in_the_cache_is_replaced() {
    let sandbox = Sandbox::with(
        "opener main; cudatrace true; for shim in .cache/cudatrace/*; do : > $shim; done",
    );
    assert_eq!(
        sandbox.report("cudatrace ./main libcudnn.so.8").expect(&["not-installed"]).stderr,
        ""
    );
}

#[test]
fn without_tracing_the_program_still_runs_and_the_report_says_so() {
    let text = Sandbox::new().text("ulimit -f 0; cudatrace sh -c 'echo ran; exit 3'; echo $?");
    assert!(text.starts_with("ran\n") && text.ends_with("3\n"), "{text}");
    assert!(
        text.contains("warning[untraced]: sh was not traced") && text.contains("ulimit"),
        "{text}"
    );
    assert!(!text.contains("no-cuda-requests"), "{text}");
}

#[test]
fn a_full_log_is_reported_and_what_came_before_is_kept() {
    let sandbox = Sandbox::with("opener main");
    let outcome = sandbox.report(
        "CUDATRACE_LOG_MB=1 cudatrace ./main libcudnn.so.8 $(yes libm.so.6 | head -n 20000)",
    );
    assert_eq!(outcome.stdout.lines().count(), 20001);
    assert!(
        outcome
            .expect(&["not-installed", "untraced"])
            .finding("untraced")
            .cause
            .contains("log is full")
    );
}

#[test]
fn names_stay_text() {
    let sandbox =
        Sandbox::with("folder=$'\\xff\\e[2J'; opener $folder/main; empty $folder/libcudart.so.12");
    let line = "cudatrace -v ./$'\\xff\\e[2J'/main '$ORIGIN/libcudart.so.12' >/dev/null";
    let text = sandbox.text(line);
    assert!(text.contains("\\xff\\u{1b}[2J/main") && !text.contains('\u{1b}'), "{text}");
    assert!(
        sandbox.report(line).expect(&[]).report.requests[0]
            .path
            .as_ref()
            .unwrap()
            .to_string()
            .contains("\\xff")
    );
}
