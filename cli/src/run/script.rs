//! The script or module in a command. No other argument is kept, since any may be a secret.

use std::ffi::OsString;
use std::path::Path;

use cudatrace_core::host::Python;
use cudatrace_core::model::text_of;

pub(super) fn script(command: &[OsString]) -> Option<String> {
    if Python::is_interpreter(Path::new(&command[0]))
        && let Some(module) = module(&command[1..])
    {
        return Some(module);
    }
    let arguments = command[1..].iter().take_while(|argument| *argument != "-c");
    arguments.map(Path::new).find(|path| is_script(path)).map(text_of)
}

fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "py" || extension == "sh")
        && path.is_file()
}

/// What follows Python's own `-m`. After its script or `-c`, the arguments are the program's.
fn module(arguments: &[OsString]) -> Option<String> {
    let mut arguments = arguments.iter().map(text_of);
    while let Some(argument) = arguments.next() {
        let letters = argument.strip_prefix('-').filter(|letters| !letters.is_empty())?;
        if letters.starts_with('-') {
            return None;
        }
        // These take a value, which is the rest of the word or else the next word.
        let Some(at) = letters.find(['m', 'c', 'W', 'X']) else { continue };
        let value = match &letters[at + 1..] {
            "" => arguments.next()?,
            rest => rest.to_owned(),
        };
        match &letters[at..=at] {
            "m" => return Some(value),
            "c" => return None,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pythons_own_option_names_a_module() {
        for (line, expected) in [
            ("python -m train --key k", Some("train")),
            ("python -X dev -W ignore -um train", Some("train")),
            ("python -mtrain", Some("train")),
            ("python train -m secret", None),
            ("python -c code -m secret", None),
            ("python - -m secret", None),
            ("app -m secret", None),
        ] {
            let command: Vec<OsString> = line.split(' ').map(OsString::from).collect();
            assert_eq!(script(&command).as_deref(), expected, "{line}");
        }
    }
}
