//! Terminals, pipes, crowds, locked-down machines and other users.

use crate::support::{CUDATRACE, Sandbox};

/// Becomes the user `nobody`.
const NOBODY: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";

#[test]
fn colour_follows_no_color_and_a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::new();
    let is_coloured = |setting: &str| {
        sandbox.text(&format!("{setting} cudatrace compat sm_61")).contains('\u{1b}')
    };
    assert_eq!(
        ["", "CLICOLOR_FORCE=1", "CLICOLOR_FORCE=1 NO_COLOR=1"].map(is_coloured),
        [false, true, false]
    );
    for arguments in ["compat sm_61", "--generate bash", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output =
            sandbox.command(CUDATRACE).args(arguments.split(' ')).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]), "{arguments}");
    }
}

#[test]
fn completions_and_the_man_page_know_every_command() {
    let sandbox = Sandbox::new();
    let completed = sandbox.build("eval \"$(cudatrace --generate bash)\"; COMP_WORDS=(cudatrace scan --th); COMP_CWORD=2; _cudatrace cudatrace --th scan; echo $COMPREPLY");
    assert_eq!(completed, "--thorough\n");
    let page = sandbox.build("cudatrace --generate man");
    assert!(
        ["RUN", "SCAN", "DOCTOR", "SMOKE", "EXPLAIN", "COMPAT", "REPORT", "DIFF", "LIBS"]
            .iter()
            .all(|it| page.contains(&format!(".SH {it}\n")))
    );
}

#[test]
fn fifty_runs_and_scans_start_at_once_on_a_cold_cache() {
    let sandbox = Sandbox::with(
        "opener app; empty lib/libcudnn.so.9; package a 1; empty a-1/a/_a.so lib/libcudnn.so.9",
    );
    let text = sandbox.wheel("a-1").text(
        "for n in $(seq 50); do
            LD_LIBRARY_PATH=lib cudatrace ./app libcudnn.so.9 &> run.$n & cudatrace scan --driver 580 a-1.whl &> scan.$n &
        done; wait; for kind in run scan; do md5sum $kind.* | cut -c1-32 | sort -u | wc -l; done; cat run.1 scan.1",
    );
    assert!(
        text.starts_with("1\n1\n")
            && text.contains("1 CUDA library loaded")
            && text.contains("error[not-installed]"),
        "{text}"
    );
}

#[test]
fn a_tracer_can_be_traced() {
    let sandbox = Sandbox::with("opener app");
    let (once, twice) = (
        sandbox.text("cudatrace ./app libcudnn.so.8"),
        sandbox.text("cudatrace -q -o outer cudatrace ./app libcudnn.so.8"),
    );
    assert!(once == twice && once.contains("error[not-installed]"), "{once}\n{twice}");
    let outer = sandbox.report("cudatrace cudatrace ./app libcudnn.so.8").expect(&["untraced"]);
    let [finding] = &outer.report.findings[..] else { panic!("{:#?}", outer.report.findings) };
    assert!(
        finding.summary.starts_with("app could") && finding.cause.contains("another cudatrace")
    );
}

#[test]
fn the_shim_is_not_kept_where_another_user_could_replace_it() {
    let sandbox = Sandbox::with(
        "opener app; mkdir -m 777 open; mkdir -m 1777 sticky; mkdir -p mine/cudatrace; chmod 777 mine/cudatrace",
    );
    for (cache, is_used) in
        [("open", false), ("open/below", false), ("mine", false), ("sticky", true)]
    {
        let outcome = sandbox.report(&format!(
            "XDG_CACHE_HOME=$PWD/{cache} cudatrace sh -c './app libcudnn.so.8; echo $LD_PRELOAD'"
        ));
        assert_eq!(
            (outcome.stdout.contains(&sandbox.path(cache)), outcome.troubles()),
            (is_used, vec!["libcudnn.so.8"]),
            "{cache}"
        );
    }
}

#[test]
#[ignore = "needs root, to become another user"]
fn another_user_can_neither_read_a_trace_nor_write_it_or_its_shim() {
    let sandbox = Sandbox::with("chmod 755 .; touch file");
    let script = "for path in ${CUDATRACE_LOG:16} $LD_PRELOAD; do for open in \"<\" \">>\"; do
        env -u LD_PRELOAD $0 sh -c \": $open $path\" 2>/dev/null && echo open || echo closed; done; done";
    // Root's shim may be read by all, for the sake of children that change user.
    for (cache, shim) in [(".cache", "open"), ("file", "closed")] {
        let attempts = |user: &str| {
            sandbox.build(&format!(
                "XDG_CACHE_HOME=$PWD/{cache} cudatrace bash -c '{script}' '{user}'"
            ))
        };
        assert_eq!(
            (attempts("env"), attempts(NOBODY)),
            ("open\n".repeat(4), format!("closed\nclosed\n{shim}\nclosed\n"))
        );
    }
}

#[test]
#[ignore = "needs root, to mount in a namespace of its own"]
fn a_locked_down_user_gets_the_same_reports() {
    let sandbox = Sandbox::with(&format!(
        "chmod 755 .; cp {CUDATRACE} .; mkdir home temp; opener app; empty lib/libcudnn.so.9; package a 1; empty a-1/a/_a.so lib/libcudnn.so.9"
    ));
    sandbox.wheel("a-1");
    let reports = |options: &str, then: &str| {
        sandbox.text(&format!(
            "unshare --mount sh -c 'for it in home temp; do mount -t tmpfs -o uid=65534,mode=700,{options} none $it; done; {then}
                export HOME=$PWD/home TMPDIR=$PWD/temp
                for words in \"./app libcudnn.so.8\" \"scan a-1.whl\" doctor libs smoke; do {NOBODY} ./cudatrace $words; echo $?; done' 2>&1 |
            grep -v 'tracing without it'"
        ))
    };
    let usual = reports("rw", "");
    assert!(
        usual.contains("app needs cuDNN 8") && usual.contains("libcudnn.so.9 is not installed"),
        "{usual}"
    );
    for (options, then) in [("ro", ""), ("noexec", ""), ("size=4k", "echo > home/x; echo > temp/x")]
    {
        assert_eq!(reports(options, then), usual, "{options}");
    }
}
