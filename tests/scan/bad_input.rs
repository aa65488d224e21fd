//! A message that names the file and the cause, and never a status of 0.

use super::{scan, with_wheels};

const TWO: &str = "package demo 1; empty $PACKAGE/demo/_a.so stubs/libcublas.so.12; empty $PACKAGE/demo/_b.so stubs/libcudnn.so.9";

#[test]
fn what_is_no_target_is_named_with_the_cause() {
    let sandbox = with_wheels(
        &format!("{TWO}; mkdir -p source/demo; touch source/demo/PKG-INFO"),
        &["demo-1", "source"],
    );
    sandbox.build(
        "head -c 900 demo-1.whl > short.whl; : > empty.whl; printf '\\n<!DOCTYPE html>' > page.whl; tar czf demo.tar.gz source
         echo 'GROUP ( libc.so.6 )' > libscript.so; ln -s loop.so loop.so; head -c 5000 stubs/libcudnn.so.9 > libcut.so; mkfifo pipe.whl",
    );
    for (target, cause) in [
        ("short.whl", "is cut short"),
        ("empty.whl", "is empty"),
        ("page.whl", "is a web page"),
        ("demo.tar.gz", "is a source distribution"),
        ("source.whl", "is a source distribution"),
        ("absent.whl", "does not exist"),
        ("torch-", "does not exist"),
        ("pipe.whl", "cannot be opened"),
        ("libscript.so", "is a linker script"),
        ("loop.so", "loop"),
        ("libcut.so", "is cut short"),
        ("demo-1.whl[nope]", "has no extra `nope`"),
    ] {
        let text = sandbox.text(&format!("cudatrace scan '{target}'; echo $?"));
        assert!(
            text.contains(target.trim_end_matches("[nope]"))
                && text.contains(cause)
                && text.ends_with("\n2\n"),
            "{target}: {text}"
        );
    }
    let mixed = scan(&sandbox, "page.whl demo-1.whl");
    assert_eq!((mixed.status, mixed.troubles().len()), (Some(2), 2));
}

#[test]
fn a_corrupt_member_is_named_and_hides_nothing_of_the_others() {
    let sandbox = with_wheels(TWO, &["demo-1"]);
    let mut bytes = std::fs::read(sandbox.path("demo-1.whl")).unwrap();
    let at = bytes.windows(10).position(|name| name == b"demo/_a.so").unwrap() + 400;
    bytes[at] ^= 0x55;
    std::fs::write(sandbox.path("demo-1.whl"), bytes).unwrap();
    let outcome = scan(&sandbox, "demo-1.whl");
    assert_eq!((outcome.status, outcome.troubles()), (Some(1), vec!["libcudnn.so.9"]));
    assert!(outcome.finding("damaged-file").cause.starts_with("demo/_a.so cannot be read"));
}

#[test]
fn a_large_member_is_read_within_a_cap_on_memory() {
    let sandbox = with_wheels(&format!("{TWO}; truncate -s 600M $PACKAGE/demo/_a.so"), &["demo-1"]);
    let outcome =
        sandbox.report("ulimit -d 250000; cudatrace scan --python env --driver 580 demo-1.whl");
    assert_eq!(outcome.expect(&["not-installed"]).troubles().len(), 2);
}

#[test]
fn a_requirement_that_cannot_be_read_is_named() {
    let script =
        "package app 1 'Requires-Dist: nvidia-cublas-cu12 >= twelve'; empty app-1/app/_a.so";
    let outcome =
        super::scan(&super::with_wheels(script, &["app-1"]), "app-1.whl").expect(&["not-judged"]);
    assert!(outcome.finding("not-judged").cause.contains(">= twelve"));
}
