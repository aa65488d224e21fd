//! The lines that a resolver is given. Those that would have it run a package's code are kept back.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

/// Files that include each other deeper than this are a mistake.
const DEEPEST: usize = 16;

/// Requirements, and the options that stood among them.
#[derive(Default)]
pub struct Requirements {
    /// In the format of `requirements.txt`, with nothing left to include.
    pub lines: Vec<String>,
    /// The requirements that name source code.
    pub unbuilt: Vec<String>,
    files: Vec<PathBuf>,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

impl Requirements {
    /// Adds one requirement.
    pub fn add(&mut self, line: &str) {
        static PLACE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^[^;]*[@/]|^\.|^[^;]*\.(gz|zip|bz2)\b"));
        if line.starts_with("-e")
            || line.starts_with("--editable")
            || PLACE.is_match(line) && !line.contains(".whl")
        {
            self.unbuilt.push(line.to_owned());
        } else {
            self.lines.push(line.to_owned());
        }
    }

    /// Adds the file at `path`, and those that it includes. The error is a predicate.
    pub fn add_file(&mut self, path: &Path) -> Result<(), (PathBuf, String)> {
        self.include(path, 0)
    }

    fn include(&mut self, path: &Path, depth: usize) -> Result<(), (PathBuf, String)> {
        static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)(^|[ \t])#.*"));
        static CONTINUATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\[ \t]*\r?\n"));
        static OPTION: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"^(--[a-z-]+|-[a-z])[\s=]*["']?(.*?)["']?$"#));
        let text = super::read_text(path)
            .map_err(|error| (path.to_owned(), format!("cannot be read: {error}")))?;
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self.files.contains(&path) {
            return Ok(());
        } else if depth > DEEPEST {
            return Err((path, format!("is included more than {DEEPEST} files deep")));
        }
        self.files.push(path.clone());
        let text = COMMENT.replace_all(&text, "");
        for line in CONTINUATION
            .replace_all(&text, " ")
            .split(['\n', '\r'])
            .map(str::trim)
            .filter(|it| !it.is_empty())
        {
            match OPTION.captures(line).map(|found| found.extract().1) {
                None | Some(["-e" | "--editable", _]) => self.add(line),
                Some(["--no-binary", _]) => {}
                Some(["-r" | "--requirement", other]) => {
                    self.include(&path.with_file_name("").join(other), depth + 1)?;
                }
                // The resolver reads these lines from a pipe, so paths must not depend on the file's.
                Some([option @ ("-c" | "--constraint" | "-f" | "--find-links"), other]) => {
                    let beside = path.with_file_name("").join(other);
                    let url =
                        if beside.exists() { url::Url::from_file_path(&beside).ok() } else { None };
                    self.lines
                        .push(url.map_or_else(|| line.to_owned(), |url| format!("{option} {url}")));
                }
                Some(_) => self.lines.push(line.to_owned()),
            }
        }
        Ok(())
    }
}
