//! Programs that were started and never spoke.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Image;
use crate::binary::BinaryError;
use crate::files::OpenError;
use crate::loader::Loader;

const SET_ID: u32 = 0o6000;
/// As in Linux.
const MOST_INTERPRETERS: usize = 4;

/// The binary that the kernel runs for `image`: the program, or the interpreter of a script.
pub(super) fn executable(loader: Loader, image: &Image) -> Option<PathBuf> {
    let environment = &image.environment;
    let program =
        loader.files.which(&image.invocation, environment.value("PATH"), &environment.directory)?;
    let interpreter = |script: &PathBuf| {
        let start = loader.files.read_start(script, 256).ok()?;
        let name =
            start.strip_prefix(b"#!")?.trim_ascii_start().split(u8::is_ascii_whitespace).next()?;
        Some(environment.directory.join(OsStr::from_bytes(name)))
    };
    std::iter::successors(Some(program), interpreter).take(MOST_INTERPRETERS).last()
}

/// Why the shim cannot enter `executable`, as a predicate, and whether the model applies to it.
pub(super) fn obstacle(
    loader: Loader,
    image: &Image,
    executable: &Path,
) -> (Option<&'static str>, bool) {
    let interpreter = match loader.files.binary(executable) {
        Ok(binary) if binary.elf.architecture == loader.setup.architecture => {
            binary.elf.interpreter.clone()
        }
        Ok(_) | Err(OpenError::Invalid(BinaryError::OtherClass)) => {
            return (Some("is built for another kind of CPU"), false);
        }
        Err(_) => return (None, false),
    };
    match interpreter {
        None => (Some("is linked statically"), false),
        Some(name) if name.to_string_lossy().contains("musl") => {
            (Some("uses musl, not glibc"), false)
        }
        Some(_) if loader.files.mode(executable).is_some_and(|mode| mode & SET_ID != 0) => {
            (Some("is set-user-ID or set-group-ID, so the loader ignores preloads"), false)
        }
        Some(_) if !image.preloaded => (Some("was started without our LD_PRELOAD"), true),
        Some(_) => (None, true),
    }
}
