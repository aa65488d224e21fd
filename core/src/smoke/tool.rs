//! Asks a program one question, with a time limit. On a dead network mount even `--version` hangs.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::helper::{self, HelperError};
use crate::host::Compilers;
use crate::model::{CudaVersion, Version};

const TIMEOUT: Duration = Duration::from_secs(3);

/// What `program` prints when it is given `arguments`.
pub fn ask(program: &Path, arguments: &[&str]) -> Result<String, HelperError> {
    // A wrapper script's children are ended with it, as one group.
    helper::output(Command::new(program).args(arguments).process_group(0), "", TIMEOUT)
}

/// Has each compiler say its own version, which outranks what its files suggest.
pub fn ask_versions(compilers: &mut Compilers) {
    std::thread::scope(|scope| {
        for toolkit in &mut compilers.toolkits {
            let Some(nvcc) = toolkit.nvcc.clone() else { continue };
            // Without a thread, the version that its files suggest stands.
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                match ask(&nvcc, &["--version"]) {
                    Ok(text) => {
                        let stated =
                            text.split_once("release ").and_then(|(_, it)| Version::leading(it));
                        toolkit.cuda = stated.as_ref().map(CudaVersion::from).or(toolkit.cuda);
                    }
                    Err(reason) => toolkit.silence = Some(reason.to_string()),
                }
            });
        }
        if let Some((gcc, version)) = &mut compilers.gcc {
            let stated = ask(gcc, &["-dumpversion"]).ok().and_then(|text| Version::leading(&text));
            *version = stated.or(version.take());
        }
    });
}
