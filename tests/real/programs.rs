//! Large real programs give the same results under the tracer.

use crate::support::Sandbox;
use crate::support::inputs::python;

/// Runs `line` alone and traced. What `filter` leaves of its output must be the same, and have `sign`.
fn is_unchanged(sandbox: &Sandbox, line: &str, filter: &str, sign: &str) {
    let run = |tracer: &str| {
        sandbox.text(&format!("set -o pipefail; {tracer} {line} 2>&1 | {filter}; echo status $?"))
    };
    let (plain, traced) = (run(""), run("cudatrace -o report.txt"));
    assert!(plain == traced && plain.contains(sign), "{plain}\n{traced}");
    assert!(
        !sandbox.text("cat report.txt").contains("error["),
        "{}",
        sandbox.text("cat report.txt")
    );
}

#[test]
#[ignore = "needs Debian's libpython3.11-testsuite"]
fn cpythons_own_tests() {
    let line = "/usr/bin/python3 -m test -v test_ctypes test_subprocess test_threading test_signal";
    is_unchanged(
        &Sandbox::new(),
        line,
        "grep -aE '^(Ran |OK|FAIL|ERROR|Tests result)' | sed 's/ in .*s$//'",
        "Ran ",
    );
}

#[test]
#[ignore = "needs cargo"]
fn a_cargo_build() {
    let sandbox = Sandbox::new();
    let tools = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    let script = "rm -rf app; cargo new -q --vcs none app; cd app; echo \"fn main() {}\" > build.rs; cargo run -q; sha256sum target/debug/app";
    is_unchanged(
        &sandbox,
        &format!("env PATH={tools}:$PATH sh -c '{script}'"),
        "cat",
        "Hello, world!",
    );
}

#[test]
#[ignore = "needs the real inputs"]
fn a_data_loader_with_workers() {
    let sandbox = super::with_driver();
    let script = "import torch
if __name__ == '__main__':
    for start in ('fork', 'spawn'):
        loader = torch.utils.data.DataLoader(range(1000), batch_size=10, num_workers=2, multiprocessing_context=start)
        print(sum(int(batch.sum()) for batch in loader))";
    std::fs::write(sandbox.path("load.py"), script).unwrap();
    is_unchanged(
        &sandbox,
        &format!("env LD_LIBRARY_PATH=$PWD/driver {} load.py", python("torch-2.5.1")),
        "cat",
        "499500\n499500\n",
    );
}

#[test]
#[ignore = "needs node, java and gdb"]
fn node_java_and_gdb() {
    let sandbox = Sandbox::with("opener app -g");
    let node = r#"node -e 'console.log(require("child_process").execSync("echo child").toString(), require("crypto").createHash("md5").digest("hex"))'"#;
    is_unchanged(&sandbox, node, "cat", "d41d8cd9");
    let java = r#"class A { public static void main(String[] a) throws Exception { System.loadLibrary("zip"); System.out.println(new ProcessBuilder("true").start().waitFor() + " from java"); } }"#;
    std::fs::write(sandbox.path("A.java"), java).unwrap();
    is_unchanged(&sandbox, "java A.java", "cat", "0 from java");
    let gdb =
        "gdb -q -batch -ex 'break main' -ex run -ex backtrace -ex continue --args ./app libm.so.6";
    is_unchanged(&sandbox, gdb, "sed -E 's/0x[0-9a-f]+|process [0-9]+//g'", "exited normally");
}
