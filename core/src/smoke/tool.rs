//! Asks a program one question, with a time limit. On a dead network mount even `--version` hangs.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::host::Compilers;
use crate::model::{CudaVersion, Version};

const PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_ANSWER: u64 = 64 << 10;

/// What `program` prints when it is given `arguments`, or why it did not, as a predicate.
pub fn ask(program: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.spawn().map_err(|error| format!("cannot be run: {error}"))?;
    let (group, pipe, (sender, answer)) =
        (child.id().cast_signed(), child.stdout.take(), mpsc::channel());
    std::thread::spawn(move || {
        let mut text = Vec::new();
        let _ = pipe.map(|pipe| pipe.take(LONGEST_ANSWER).read_to_end(&mut text));
        sender.send(child.wait().is_ok_and(|status| status.success()).then_some(text))
    });
    match answer.recv_timeout(PATIENCE) {
        Ok(Some(text)) => Ok(String::from_utf8_lossy(&text).into_owned()),
        Ok(None) => Err("fails".to_owned()),
        Err(_) => {
            // SAFETY: the group is the child's own, and the child has not been waited for.
            unsafe { libc::killpg(group, libc::SIGKILL) };
            Err(format!("did not answer in {} s", PATIENCE.as_secs()))
        }
    }
}

/// Has each compiler say its own version, which outranks what its files suggest.
pub fn ask_versions(compilers: &mut Compilers) {
    std::thread::scope(|scope| {
        for toolkit in &mut compilers.toolkits {
            let Some(nvcc) = toolkit.nvcc.clone() else { continue };
            scope.spawn(move || match ask(&nvcc, &["--version"]) {
                Ok(text) => {
                    let stated =
                        text.split_once("release ").and_then(|(_, it)| Version::leading(it));
                    toolkit.cuda = stated.as_ref().map(CudaVersion::from).or(toolkit.cuda);
                }
                Err(reason) => toolkit.silence = Some(reason),
            });
        }
        if let Some((gcc, version)) = &mut compilers.gcc {
            let stated = ask(gcc, &["-dumpversion"]).ok().and_then(|text| Version::leading(&text));
            *version = stated.or(version.take());
        }
    });
}
