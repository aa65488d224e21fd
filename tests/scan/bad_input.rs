//! A message that names the file and the cause, and never a status of 0.

use cudatrace_core::binary::{Contents, Elf, dll_imports};

use super::{scan, with_wheels};
use crate::support::Sandbox;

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
fn no_damage_to_a_binary_makes_a_parser_panic() {
    let sandbox = Sandbox::with(
        "empty liba.so -DSASS=80 -DNAMES='\"libcuda.so.1\"' -DUSES=x -Wl,--hash-style=both,-z,noseparate-code -s",
    );
    let sound = std::fs::read(sandbox.path("liba.so")).unwrap();
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..4000 {
        let mut bytes = sound.clone();
        for _ in 0..random.u8(1..12) {
            let at = random.usize(..bytes.len() - 8) & !3;
            let value = [0, 1, u64::MAX, random.u64(..), random.u64(..9000)][random.usize(..5)];
            bytes[at..at + 8].copy_from_slice(&value.to_le_bytes());
        }
        match Elf::read(&bytes) {
            Ok(elf) => drop(elf.imports(&bytes).and_then(|imports| elf.lacking(&bytes, &imports))),
            Err(_) => refused += 1,
        }
        drop(Contents::read(&bytes, |_| true));
        bytes[..2].copy_from_slice(b"MZ");
        assert!(dll_imports(&bytes).is_err());
    }
    assert!((100..3900).contains(&refused), "{refused}");
}
