//! Ten times the usual size works, and what is past a limit is refused by name. Both are held to a
//! cap on memory and on processor time.

use super::parsers::{Member, pack};
use crate::support::Sandbox;

const CAPS: &str = "ulimit -d 600000 -t 120;";
const METADATA: Member = ("a-1.dist-info/METADATA", b"Name: a", None);

fn wheel(sandbox: &Sandbox, names: impl Iterator<Item = String>, library: &[u8]) {
    let names: Vec<_> = names.collect();
    let members = names
        .iter()
        .map(|name| (name.as_str(), &b""[..], None))
        .chain([METADATA, ("a/_a.so", library, None)]);
    pack(&mut std::fs::File::create(sandbox.path("a.whl")).unwrap(), &members.collect::<Vec<_>>());
}

#[test]
fn a_wheel_with_ten_times_tensorflows_files_is_judged() {
    let sandbox =
        Sandbox::with("venv env; empty stubs/libcublas.so.12; empty _a.so stubs/libcublas.so.12");
    let names = (0..150_000).map(|number| format!("a/include/{}/{number}.h", number % 2000));
    wheel(&sandbox, names, &std::fs::read(sandbox.path("_a.so")).unwrap());
    let outcome = sandbox.report(&format!("{CAPS} cudatrace scan --python env --driver 580 a.whl"));
    assert_eq!(outcome.troubles(), ["libcublas.so.12"]);
}

#[test]
fn a_trace_of_thousands_of_processes_and_requests_is_reported() {
    let line = "cudatrace bash -c 'for n in $(seq 2000); do /bin/true; done; ./app $(seq -f libx%g.so 3000) libcudnn.so.8 >/dev/null'";
    assert_eq!(
        Sandbox::with("opener app").report(&format!("{CAPS} {line}")).troubles(),
        ["libcudnn.so.8"]
    );
}

#[test]
fn what_is_past_a_limit_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let refuses = |arguments: &str, cause: &str| {
        let text = sandbox.text(&format!("{CAPS} cudatrace {arguments}; echo $?"));
        assert!(
            text.contains(cause) && text.ends_with("\n2\n") && text.lines().count() == 2,
            "{text}"
        );
    };
    wheel(&sandbox, (0..500_001).map(|number| number.to_string()), b"");
    refuses("scan a.whl", "has more than 500000 files");
    wheel(&sandbox, ["a/".repeat(30_000) + "x"].into_iter(), b"");
    refuses("scan a.whl", "more than 200 folders down");

    // Each entry of the directory claims 4 GB.
    wheel(&sandbox, (0..40).map(|number| format!("a/{number}")), b"");
    let mut bytes = std::fs::read(sandbox.path("a.whl")).unwrap();
    for at in
        (0..bytes.len()).filter(|at| bytes[*at..].starts_with(b"PK\x01\x02")).collect::<Vec<_>>()
    {
        bytes[at + 24..at + 28].copy_from_slice(&(u32::MAX - 1).to_le_bytes());
    }
    std::fs::write(sandbox.path("a.whl"), bytes).unwrap();
    refuses("scan a.whl", "unpacks to more than 100 GB");

    sandbox.build("for n in $(seq 20); do echo \"-r $((n + 1)).txt\" > $n.txt; done; head -c 100000 /dev/zero | tr '\\0' [ > deep.json");
    refuses("scan -r 1.txt", "more than 16 files deep");
    refuses("scan -r /dev/zero", "larger than 64 MB");
    refuses("report deep.json", "is damaged");
    sandbox.build("{ printf 'x = '; cat deep.json; } > deep.toml");
    refuses("scan deep.toml", "is not a pylock.toml");
}

#[test]
fn a_binary_past_a_limit_is_not_called_damaged() {
    let sandbox = Sandbox::with(
        r"venv env; { printf -- -rpath=; head -c 1048586 /dev/zero | tr '\0' a; } > path; empty long.so -Wl,@path
        cc -shared -fPIC -o nameless.so $FIXTURES/library.c; mkdir n
        seq -f n/%g.so 4097 | xargs -n 500 sh -c 'tee $@ < nameless.so > /dev/null' sh; empty many.so n/*",
    );
    for (file, limit) in
        [("long.so", "a string of over 1 MB"), ("many.so", "over 4,096 needed libraries")]
    {
        let text = sandbox.text(&format!("cudatrace scan --python env {file}; echo $?"));
        assert!(
            text.contains(limit) && !text.contains("damaged") && text.ends_with("\n2\n"),
            "{text}"
        );
    }
}

#[test]
fn a_limit_on_file_size_or_memory_kills_neither_us_nor_the_program() {
    let sandbox = Sandbox::with(
        "venv env; opener app; empty lib/libcudnn.so.9; package a 1; empty a-1/a/_a.so lib/libcudnn.so.9",
    );
    let scan = "cudatrace scan --python env --driver 580 a-1.whl; echo $?";
    let text = sandbox.wheel("a-1").text(&format!("ulimit -f 0; {scan}"));
    assert!(text.contains("error[not-installed]") && text.ends_with("\n1\n"), "{text}");
    // The program itself is still killed for a write past the limit.
    assert!(
        sandbox.text("ulimit -f 0; cudatrace sh -c 'echo > file'; echo $?").ends_with("\n153\n")
    );

    // From the least that we start in, up to enough.
    let starts = |kilobytes: &u32| {
        sandbox.shell(&format!("ulimit -v {kilobytes}; cudatrace -V")).status.success()
    };
    let least = (10_000..400_000).step_by(2000).find(starts).unwrap();
    for kilobytes in [0, 2000, 6000, 20_000, 100_000].map(|more| least + more) {
        let text = sandbox.text(&format!("ulimit -v {kilobytes}; {scan}"));
        let is_named = text.contains("raise ulimit -v") && text.ends_with("\n2\n");
        assert!(is_named || text.ends_with("\n1\n"), "{kilobytes}: {text}");
        let text = sandbox.text(&format!(
            "ulimit -v {kilobytes}; cudatrace sh -c './app libcudnn.so.8; exit 5'; echo $?"
        ));
        assert!(text.contains("failed libcudnn") && text.ends_with("\n5\n"), "{kilobytes}: {text}");
    }
}
