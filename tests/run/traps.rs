//! Programs that a careless tracer would change.

use std::fs;

use cudatrace_core::binary::Elf;

use itertools::Itertools;

use crate::support::inputs::input;
use crate::support::traps::Trap;
use crate::support::{CUDATRACE, Outcome, Sandbox, repository};

/// Runs one trap on this machine's C library, or on the one of this version.
fn spring(name: &str, glibc: Option<&str>) {
    let trap = Trap::read(name);
    let sandbox = Sandbox::new();
    let mut folders = trap.directives("path").into_iter().map(str::to_owned).collect_vec();
    let mut compiler = "cc".to_owned();
    if let Some(version) = glibc {
        let root = input(&format!("glibc-{version}/x86_64-conda-linux-gnu/sysroot"));
        // The system's libgcc needs a newer C library; conda's does not.
        sandbox.build(&format!("mkdir gcc; cp {} gcc/", input("python311/lib/libgcc_s.so.1")));
        compiler = format!(
            "cc --sysroot={root} -B{root}/usr/lib64 -L{root}/usr/lib64 -L{root}/lib64 -Lgcc \
             -Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2,-rpath-link={root}/lib64"
        );
        folders.extend([format!("{root}/lib64"), sandbox.path("gcc")]);
    }
    trap.build(&sandbox, &compiler);
    // `env` sets the path, because neither we nor a shell could run on the older C library.
    let program =
        ["env".to_owned(), format!("LD_LIBRARY_PATH={}", folders.join(":")), "./main".to_owned()];
    let variables =
        trap.directives("env").into_iter().map(|it| it.split_once('=').unwrap()).collect_vec();
    let plain = sandbox.command("env").args(&program).envs(variables.clone()).output().unwrap();
    let mut tracer = sandbox.command(CUDATRACE);
    let traced = tracer
        .args(["-q", "--format", "json", "-o", "report.json"])
        .args(&program)
        .envs(variables)
        .output()
        .unwrap();
    assert_eq!(traced, plain);

    let outcome = Outcome::new(&traced, &fs::read(sandbox.path("report.json")).unwrap());
    trap.is_armed(&plain);
    trap.is_seen(&outcome.report.requests);
    for code in trap.directives("finds") {
        outcome.finding(code);
    }
}

macro_rules! traps {
    (everywhere: $($name:ident)*; with_tools: $($special:ident)*) => {
        $(mod $name {
            #[test]
            fn this_glibc() {
                super::spring(stringify!($name), None);
            }

            #[test]
            #[ignore = "needs the real inputs"]
            fn other_glibcs() {
                for version in ["2.17", "2.28", "2.39"] {
                    super::spring(stringify!($name), Some(version));
                }
            }
        })*

        $(#[test]
        #[ignore = "needs musl-gcc, a static C library and gcc's sanitizers"]
        fn $special() {
            spring(stringify!($special), None);
        })*

        #[test]
        fn every_trap_is_listed() {
            let listed = [$(stringify!($name),)* $(stringify!($special),)*];
            for entry in fs::read_dir(repository("fixtures/traps")).unwrap() {
                let name = entry.unwrap().file_name().into_string().unwrap();
                assert!(name.strip_suffix(".c").is_none_or(|trap| listed.contains(&trap)), "{name}");
            }
        }
    };
}

traps! {
    everywhere: address_space allocator change_of_user children constructors crashed deep_binding
        descriptors_closed errors_and_errno execle_variables first_free_descriptor fork_while_iterating
        fork_without_exec hardware_subfolder killed missing_version namespaces next_interposer
        no_descriptors_left origin_in_name other_class_first own_preload plugin_lacks_needed
        program_lacks_needed rpath rpath_not_inherited runpath scrubbed_child shim_out_of_reach small_stack static_tls
        threads undefined_symbol unseen_close unwinding weak_dlopen
        cancelled_write early_getenv partial_writes printing_and_errno printing_in_handlers stderr_replaced;
    with_tools: address_sanitizer musl_child static_child thread_sanitizer
}

#[test]
fn the_shim_needs_nothing_that_is_new_or_replaceable() {
    let shim = fs::File::open(env!("SHIM_PATH")).unwrap();
    let elf = Elf::read(&shim).unwrap();
    let imports =
        elf.imports(&shim).unwrap().into_iter().map(|import| import.name).sorted().collect_vec();
    assert_eq!(imports, ["__errno_location", "environ", "program_invocation_name", "syscall"]);
    assert_eq!(elf.needed.iter().sorted().collect_vec(), ["libc.so.6", "libdl.so.2"]);
    assert!(
        elf.version_needs
            .iter()
            .all(|need| ["GLIBC_2.2.5", "GLIBC_2.17"].contains(&&*need.version))
    );
}
