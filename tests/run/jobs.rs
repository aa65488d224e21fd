//! The program keeps its place: in its process group, at its terminal, and under its own user.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::support::{CUDATRACE, Sandbox};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::lasting(Duration::from_mins(1));
    sandbox.build("SOURCE=$FIXTURES/job_member.c exe member; opener main");
    sandbox
}

/// An interactive bash on a terminal of its own.
struct Shell {
    bash: Child,
    terminal: File,
    screen: String,
    _sandbox: Sandbox,
}

impl Shell {
    fn start() -> Self {
        let (sandbox, terminal) = (sandbox(), nix::pty::openpty(None, None).unwrap());
        let stream = || Stdio::from(terminal.slave.try_clone().unwrap());
        let mut command = sandbox.command("setsid");
        command.args(["--ctty", "bash", "--norc", "--noediting", "-i"]).env("PS1", "ready $?> ");
        let bash = command.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap();
        let terminal = terminal.master.into();
        let mut shell = Self { bash, terminal, screen: String::new(), _sandbox: sandbox };
        shell.see("ready 0> ");
        shell
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.terminal.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for `text`, and forgets the screen up to there.
    fn see(&mut self, text: &str) -> &mut Self {
        while !self.screen.contains(text) {
            let mut bytes = [0; 1024];
            let length = self.terminal.read(&mut bytes).unwrap_or(0);
            assert!(length > 0, "no `{text}` in: {}", self.screen);
            self.screen.push_str(&String::from_utf8_lossy(&bytes[..length]));
        }
        self.screen = self.screen.split_once(text).unwrap().1.to_owned();
        self
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        let _ = self.bash.kill().and_then(|()| self.bash.wait());
    }
}

#[test]
fn timeout_reads_the_terminal() {
    let mut shell = Shell::start();
    shell.press("cudatrace -q timeout 200 ./member leads read\n").see("group 0");
    shell.press("hello\n").see("got hello").see("ready 0> ");
    shell.press("cudatrace -q ./member regroup leads read\n").see("group 1");
    shell.press("again\n").see("got again").see("ready 0> ");
}

#[test]
fn the_program_and_a_pager_take_turns_at_the_terminal() {
    let mut shell = Shell::start();
    shell.press(
        "cudatrace -q timeout 200 ./member read leads wait | (head -n 1; ./member read wait)\n",
    );
    shell.press("first\n").see("got first").see("group 0");
    shell.press("second\n").see("got second").see("waiting");
    shell.press("\x03").see("ready 130> ");
}

#[test]
fn control_c_and_control_z_reach_the_whole_pipeline_from_the_programs_group() {
    let mut shell = Shell::start();
    shell.press("cudatrace ./member read wait | sleep 1000\nline\n").see("waiting");
    shell.press("\x1a").see("Stopped").see("ready 148> ");
    shell.press("kill %1; wait; cudatrace ./member read wait | sleep 1000\nline\n").see("got line");
    shell.see("waiting").press("\x03").see("was ended by SIGINT").see("ready 130> ");
}

#[test]
fn a_stopped_job_and_one_in_the_background_get_the_terminal_back_with_fg() {
    let mut shell = Shell::start();
    shell.press("cudatrace -q ./member leads read\n").see("group 1");
    shell.press("\x1a").see("Stopped").see("ready 148> ");
    shell.press("fg\nhello\n").see("got hello").see("ready 0> ");
    shell.press("set -b; cudatrace -q ./member read &\n").see("Stopped");
    shell.press("fg\nagain\n").see("got again").see("ready 0> ");
}

#[test]
fn the_program_leads_what_we_would_have_led() {
    let sandbox = sandbox();
    for start in ["", "setsid -w", "set -m;"] {
        let place = |tracer: &str| {
            sandbox.text(&format!("{start} sh -c 'LISTEN_PID=$$ exec {tracer} ./member leads'; :"))
        };
        assert_eq!(place("cudatrace -q"), place(""), "{start}");
    }
    assert!(sandbox.text("setsid -w cudatrace ./member leads").starts_with("group 1 session 1"));
}

/// Waits until the state of `process` is one of `states`. One that is gone counts as dead, `X`.
fn reaches(process: Pid, states: &str) {
    let state = || {
        let line = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
        line.rsplit_once(") ")?.1.chars().next()
    };
    for _ in 0..3000 {
        if states.contains(state().unwrap_or('X')) {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("{process} is {:?}, and not {states}", state());
}

#[test]
fn sigstop_and_sigkill_reach_the_programs_children_only_if_sent_to_the_job() {
    let sandbox = sandbox();
    let start = || {
        let mut command = sandbox.command(CUDATRACE);
        command.args(["./member", "child", "wait"]).process_group(0).stdout(Stdio::piped());
        let mut tracer = command.stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(tracer.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (id, child) =
            (Pid::from_raw(tracer.id().cast_signed()), Pid::from_raw(line.parse().unwrap()));
        // Once the tracer has passed this on, its helpers are in their places.
        killpg(id, Signal::SIGTSTP).unwrap();
        reaches(id, "T");
        killpg(id, Signal::SIGCONT).unwrap();
        reaches(child, "S");
        (tracer, id, child)
    };
    let (mut tracer, id, child) = start();
    for (signal, states) in
        [(Signal::SIGSTOP, "T"), (Signal::SIGCONT, "S"), (Signal::SIGKILL, "XZ")]
    {
        killpg(id, signal).unwrap();
        reaches(child, states);
    }
    tracer.wait().unwrap();

    let (mut tracer, id, child) = start();
    kill(id, Signal::SIGKILL).unwrap();
    tracer.wait().unwrap();
    std::thread::sleep(Duration::from_millis(200));
    reaches(child, "S");
    kill(child, Signal::SIGKILL).unwrap();
}

#[test]
fn once_the_program_has_ended_a_signal_ends_us_with_its_status() {
    // The report cannot be finished, since its pipe is full and nobody reads it.
    let sandbox = Sandbox::with("mkfifo full");
    for signal in ["INT", "TERM", "HUP"] {
        let text = sandbox.text(&format!(
            "exec 3<> full; dd if=/dev/zero of=full oflag=nonblock bs=1 2> /dev/null
            set -m; cudatrace -o full sh -c 'echo $$ > id; exit 7' & set +m
            until [ -s id ] && [ ! -e /proc/$(cat id) ]; do sleep .05; done; rm id
            kill -{signal} $!; wait $!; echo status $?"
        ));
        assert!(text.ends_with("status 7\n"), "{signal}: {text}");
    }
}

#[test]
#[ignore = "needs root, for a process namespace"]
fn as_the_first_process_of_a_container_we_reap_orphans() {
    let count = "for n in $(seq 50); do (true &); done; sleep .5; cat /proc/[0-9]*/status | grep -c State:.Z";
    let line = format!("unshare --pid --fork --mount-proc cudatrace -q sh -c '{count}'");
    assert_eq!(Sandbox::new().text(&line), "0\n");
}

#[test]
#[ignore = "needs root, to become another user"]
fn after_a_change_of_user_no_loader_complains_and_the_gap_is_named() {
    let sandbox = sandbox();
    sandbox.build(
        "chmod 755 .; put shell.c '#include <stdlib.h>' '#include <unistd.h>' \
            'int main(void) { return setuid(65534) || system(\"./main libcudnn.so.9\"); }'
        SOURCE=shell.c exe shell; mkdir -m 700 closed",
    );
    for cache in ["", "HOME=$PWD/closed", "XDG_CACHE_HOME=$PWD/closed"] {
        let outcome = sandbox.report(&format!("{cache} cudatrace ./shell")).expect(&["untraced"]);
        assert_eq!((outcome.stderr.as_str(), outcome.report.findings.len()), ("", 1), "{cache}");
    }
    for cache in ["", "HOME=$PWD/closed"] {
        let outcome =
            sandbox.report(&format!("{cache} cudatrace ./member nobody ./main libm.so.6"));
        assert_eq!((outcome.stderr.as_str(), &outcome.stdout[..6]), ("", "loaded"), "{cache}");
    }
}
