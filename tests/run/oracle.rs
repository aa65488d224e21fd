//! glibc is the judge: on random layouts the model, the trace and the real loader must agree.

use std::ffi::OsStr;
use std::fmt::Write;
use std::path::Path;

use cudatrace_core::binary::Architecture;
use cudatrace_core::files::Files;
use cudatrace_core::host::{Environment, LoaderCache, LoaderSetup};
use cudatrace_core::loader::{Load, Loader, ObjectId, Outcome, Process};
use cudatrace_core::model::{Fault, Rule, Status, Via};
use fastrand::Rng;
use itertools::Itertools;

use crate::support::Sandbox;

const NAMES: [&str; 5] = ["liba.so.1", "libb.so.1", "libc1.so.2", "libd.so", "libe.so.3"];
const FOLDERS: [&str; 4] = ["p", "q", "r", "r/s"];

struct Layout {
    script: String,
    library_path: String,
    calls: Vec<String>,
}

fn search_path(random: &mut Rng, root: &Path) -> String {
    let entry = |random: &mut Rng| {
        let folder = random.choice(FOLDERS).unwrap();
        match random.u8(..10) {
            0 => "$ORIGIN".to_owned(),
            1 | 2 => format!("$ORIGIN/../{folder}"),
            3 => format!("${{ORIGIN}}/{folder}"),
            4 => folder.to_owned(),
            5 => random
                .choice(["/nonexistent", "$ORIGINAL", "p/$LIB", "q/$PLATFORM", "."])
                .unwrap()
                .to_owned(),
            _ => format!("{}/{folder}", root.display()),
        }
    };
    (0..random.u8(1..4)).map(|_| entry(random)).join(":")
}

/// Linker flags for a random search path, and needs among `names`.
fn flags(random: &mut Rng, root: &Path, names: &[&str]) -> String {
    let mut flags = match random.u8(..3) {
        0 => String::new(),
        1 => format!("-Wl,--disable-new-dtags,-rpath,'{}'", search_path(random, root)),
        _ => format!("-Wl,--enable-new-dtags,-rpath,'{}'", search_path(random, root)),
    };
    for name in names.iter().filter(|_| random.u8(..4) == 0) {
        write!(flags, " stubs/{name}").unwrap();
    }
    flags
}

fn layout(seed: u64, root: &Path) -> Layout {
    let random = &mut Rng::with_seed(seed);
    let mut script = String::from("rm -rf p q r\n");
    for (folder, name) in FOLDERS.into_iter().cartesian_product(NAMES) {
        let subfolder = match random.u8(..14) {
            0 => "/glibc-hwcaps/x86-64-v2",
            1 => "/tls",
            2 => "/lib/x86_64-linux-gnu",
            _ => "",
        };
        let path = format!("{folder}{subfolder}/{name}");
        let others = NAMES.into_iter().filter(|other| *other != name).collect_vec();
        // Some have the name of another library, or none, as their soname.
        let soname = match random.u8(..10) {
            0 => String::new(),
            1 => format!("-Wl,-soname,{}", random.choice(&others).unwrap()),
            _ => format!("-Wl,-soname,{name}"),
        };
        let build = format!(
            "cc -shared -nostdlib -o {path} library.o {soname} -Wl,--no-as-needed {}",
            flags(random, root, &others)
        );
        let patch = |at: u8, byte: &str| {
            format!("{build}; printf '{byte}' | dd of={path} bs=1 seek={at} conv=notrunc 2>&-")
        };
        let command = match random.u8(..40) {
            0 => format!(": > {path}"),
            1 => patch(4, "\\001"),
            2 => patch(18, "\\025"),
            3 | 4 => format!(
                "ln -s {}/{}/{name} {path}",
                root.display(),
                random.choice(FOLDERS).unwrap()
            ),
            5 => format!("ln -s {} {path}", random.choice(&others).unwrap()),
            6..26 => build,
            _ => continue,
        };
        writeln!(script, "mkdir -p {folder}{subfolder}; {command} || true").unwrap();
    }
    let needs = if random.bool() { &NAMES[..] } else { &[] };
    writeln!(script, "cc -o main opener.o -Wl,--no-as-needed {} -ldl", flags(random, root, needs))
        .unwrap();
    let call = |random: &mut Rng| {
        let (caller, name) = (if random.bool() { "+" } else { "" }, random.choice(NAMES).unwrap());
        match random.u8(..8) {
            0 | 1 => format!("{caller}{}/{name}", random.choice(FOLDERS).unwrap()),
            2 => format!("{caller}$ORIGIN/{name}"),
            _ => format!("{caller}{name}"),
        }
    };
    let library_path = if random.u8(..4) == 0 { String::new() } else { search_path(random, root) };
    Layout { script, library_path, calls: (0..6).map(|_| call(random)).collect() }
}

/// What a load came to, in words that both the loader's output and the model can give.
#[derive(Debug, PartialEq)]
enum Verdict {
    /// The files that it brought in, in order.
    Loaded(Vec<String>),
    /// The name that was blamed.
    Failed(String),
}

fn blamed(name: &str) -> Verdict {
    Verdict::Failed(name.rsplit('/').next().unwrap().to_owned())
}

fn by_glibc(sandbox: &Sandbox, layout: &Layout, files: &Files) -> Vec<Verdict> {
    let mut main = sandbox.command("./main");
    let output = main
        .arg("--list")
        .args(&layout.calls)
        .env("LD_LIBRARY_PATH", &layout.library_path)
        .output()
        .unwrap();
    if let Some((_, error)) =
        String::from_utf8_lossy(&output.stderr).split_once("shared libraries: ")
    {
        return vec![blamed(error.split(": ").next().unwrap())];
    }
    let mut verdicts = vec![Verdict::Loaded(Vec::new())];
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        match (line.trim_start().split_once(' ').unwrap(), verdicts.last_mut().unwrap()) {
            (("loaded", _), _) => verdicts.push(Verdict::Loaded(Vec::new())),
            (("failed", error), _) => verdicts.push(blamed(error.split(": ").next().unwrap())),
            ((_, path), Verdict::Loaded(paths)) => {
                paths.extend(ours(files, &sandbox.root().join(path)));
            }
            _ => panic!("a failed load brought in {line}"),
        }
    }
    verdicts
}

fn ours(files: &Files, path: &Path) -> Option<String> {
    NAMES.iter().any(|name| path.ends_with(name)).then(|| files.tidy(path).display().to_string())
}

fn by_model(sandbox: &Sandbox, layout: &Layout, loader: Loader) -> Vec<Verdict> {
    let verdict = |process: &Process, load: &Load| {
        if let Some(step) = load.steps.iter().find(|step| step.failed()) {
            return blamed(step.name.to_str().unwrap());
        }
        let new =
            load.steps.iter().filter_map(|step| step.object).filter(|id| load.is_new(*id)).unique();
        Verdict::Loaded(new.filter_map(|id| ours(loader.files, process.path(id))).collect())
    };
    let entry = format!("LD_LIBRARY_PATH={}", layout.library_path);
    let environment = Environment::parse(sandbox.root().into(), [entry.as_bytes()].into_iter());
    let (mut process, start) =
        Process::start(loader, &sandbox.root().join("main"), &environment, &[]);
    let mut verdicts = vec![verdict(&process, &start)];
    let mut last = ObjectId::PROGRAM;
    for call in layout.calls.iter().filter(|_| !start.failed()) {
        let (name, caller) =
            call.strip_prefix('+').map_or((&**call, ObjectId::PROGRAM), |name| (name, last));
        let load = process.open(OsStr::new(name), caller, &[]);
        verdicts.push(verdict(&process, &load));
        match &load.steps[0].outcome {
            Outcome::Found { .. } if !load.failed() => last = load.root().unwrap(),
            _ => process.undo(&load),
        }
    }
    verdicts
}

/// The trace must list each file that glibc loaded, know why it won, and need no excuse.
fn check_trace(sandbox: &Sandbox, layout: &Layout, real: &[Verdict], seed: u64) {
    let calls = layout.calls.iter().map(|call| format!("'{call}'")).join(" ");
    let outcome = sandbox.report(&format!(
        "LD_LIBRARY_PATH='{}' cudatrace --all ./main {calls}",
        layout.library_path
    ));
    let requests = &outcome.report.requests;
    for verdict in real {
        // Repeats fold into one request, which can show only one of their outcomes.
        let is_folded =
            |name: &str| requests.iter().any(|it| name.ends_with(it.file_name()) && it.count > 1);
        let is_shown = match verdict {
            Verdict::Loaded(paths) => paths.iter().all(|path| {
                is_folded(path)
                    || requests
                        .iter()
                        .filter_map(|it| it.path.as_ref())
                        .any(|it| it.to_string() == *path)
            }),
            Verdict::Failed(name) => {
                is_folded(name) || requests.iter().any(|it| it.file_name() == name && it.failed())
            }
        };
        assert!(is_shown, "seed {seed}: {verdict:?} is not in {requests:#?}");
    }
    for request in requests {
        assert!(
            request.status != Status::Unknown && request.fault != Some(Fault::Refused),
            "seed {seed}: {request:?}"
        );
        assert!(request.path.is_none() || request.rule.is_some(), "seed {seed}: {request:?}");
        assert!(
            request.via == Via::Needed || request.rule != Some(Rule::Default),
            "seed {seed}: {request:?}"
        );
    }
}

fn compare(seeds: std::ops::Range<u64>) {
    let stubs = NAMES.map(|name| format!("empty stubs/{name}")).join("\n");
    let sandbox =
        Sandbox::with(&format!("{stubs}\ncc -c -fPIC $FIXTURES/library.c $FIXTURES/opener.c"));
    let setup = LoaderSetup::read(&Files::real());
    let (mut loaded, mut failed) = (0, 0);
    for seed in seeds.clone() {
        let layout = layout(seed, sandbox.root());
        sandbox.build(&layout.script);
        let files = Files::real();
        let real = by_glibc(&sandbox, &layout, &files);
        let model = by_model(&sandbox, &layout, Loader { files: &files, setup: &setup });
        assert_eq!(
            model, real,
            "seed {seed}\n{}{:?} {:?}",
            layout.script, layout.library_path, layout.calls
        );
        check_trace(&sandbox, &layout, &real, seed);
        loaded += real
            .iter()
            .filter(|it| matches!(it, Verdict::Loaded(paths) if !paths.is_empty()))
            .count();
        failed += real.iter().filter(|it| matches!(it, Verdict::Failed(_))).count();
    }
    assert!(
        loaded.min(failed) > seeds.count() / 2,
        "the layouts are one-sided: {loaded} and {failed}"
    );
}

#[test]
fn the_model_agrees_with_glibc_on_random_layouts() {
    compare(0..60);
}

#[test]
#[ignore = "slow"]
fn the_model_agrees_with_glibc_on_many_more_layouts() {
    compare(60..1000);
}

#[test]
fn the_loader_cache_reads_as_ldconfig_prints_it() {
    let bytes = std::fs::read("/etc/ld.so.cache").unwrap();
    let cache = LoaderCache::parse(&bytes, Architecture::NATIVE);
    let ours = cache.entries().map(|(name, path)| format!("{} {}", name.display(), path.display()));
    let printed = Sandbox::new().build("ldconfig -p");
    let theirs = printed.lines().filter(|line| line.contains("x86-64") || line.contains("AArch64"));
    let theirs = theirs.map(|line| {
        format!("{} {}", line.trim().split(' ').next().unwrap(), line.rsplit(' ').next().unwrap())
    });
    assert_eq!(ours.sorted().collect_vec(), theirs.sorted().collect_vec());
    assert!(cache.find("libc.so.6".as_ref(), &[]).is_some());
    for length in (0..bytes.len()).step_by(997) {
        assert!(
            LoaderCache::parse(&bytes[..length], Architecture::NATIVE).entries().count()
                <= cache.entries().count()
        );
    }
}
