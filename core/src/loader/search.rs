//! Where the loader looks for a name, and what it makes of each place.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::Loader;
use crate::binary::BinaryError;
use crate::files::{Binary, OpenError, lexical};
use crate::model::{LookupResult, Place, Rule};

/// Folders as they were written, with tokens expanded. They may be relative.
pub(super) type SearchPath = Arc<[PathBuf]>;

/// One step of the search order.
pub(super) enum SearchStep<'a> {
    Folders(Rule, &'a [PathBuf]),
    Cache { skips_default_folders: bool },
}

/// Where a search ended.
pub(super) struct Hit {
    pub(super) path: PathBuf,
    pub(super) rule: Rule,
    /// A file that is not a library stops the search, and fails the load.
    pub(super) binary: Result<Arc<Binary>, String>,
}

/// What one file means for a search.
enum Verdict {
    Stop(Result<Arc<Binary>, String>),
    Next(LookupResult),
    /// An error other than absence makes glibc give up on the rest of that search path.
    NextStage,
}

impl Loader<'_> {
    /// Replaces `$ORIGIN`, `$LIB` and `$PLATFORM`.
    pub(super) fn expand(&self, text: &OsStr, origin: &Path) -> PathBuf {
        let tokens = [
            ("ORIGIN", origin.as_os_str()),
            ("LIB", self.setup.lib.as_os_str()),
            ("PLATFORM", OsStr::new(self.setup.platform)),
        ];
        let mut parts = text.as_bytes().split(|byte| *byte == b'$');
        let mut expanded = parts.next().unwrap_or_default().to_vec();
        for part in parts {
            let token =
                tokens.iter().find_map(|(name, value)| Some((value, after_token(part, name)?)));
            let (value, rest) =
                token.map_or((&b"$"[..], part), |(value, rest)| (value.as_bytes(), rest));
            expanded.extend([value, rest].concat());
        }
        OsString::from_vec(expanded).into()
    }

    pub(super) fn search_path(&self, text: &OsStr, separators: &[u8], origin: &Path) -> SearchPath {
        let entries =
            text.as_bytes().split(|byte| separators.contains(byte)).filter(|_| !text.is_empty());
        let folders = entries.map(|entry| self.expand(OsStr::from_bytes(entry), origin));
        folders.unique().collect()
    }

    /// Follows `stages` until a file stops the search, and adds each place to `tried`.
    pub(super) fn search<'s>(
        &self,
        name: &OsStr,
        stages: impl Iterator<Item = SearchStep<'s>>,
        directory: &Path,
        tried: &mut Vec<Place>,
    ) -> Option<Hit> {
        let mut note = |place: &Path, rule, result| {
            tried.push(Place { directory: lexical(place).into(), rule, result });
        };
        for stage in stages {
            match stage {
                SearchStep::Folders(rule, folders) => {
                    for folder in folders {
                        let folder = directory.join(folder);
                        match self.look_in(&folder, name) {
                            (path, Verdict::Stop(binary)) => {
                                note(path.parent().unwrap_or(&folder), rule, LookupResult::Found);
                                return Some(Hit { path, rule, binary });
                            }
                            (_, Verdict::Next(sight)) => note(&folder, rule, sight),
                            (_, Verdict::NextStage) => {
                                note(&folder, rule, LookupResult::Unreadable);
                                break;
                            }
                        }
                    }
                }
                SearchStep::Cache { skips_default_folders } => {
                    let listed =
                        self.setup.cache.find(name, &self.setup.subfolders).filter(|path| {
                            let is_default = |folder| path.starts_with(folder);
                            !(skips_default_folders
                                && self.setup.default_folders.iter().any(is_default))
                        });
                    if let Some((path, Verdict::Stop(binary))) =
                        listed.map(|it| (it, self.look_at(it)))
                    {
                        note(&self.setup.cache_path, Rule::Cache, LookupResult::Found);
                        return Some(Hit { path: path.into(), rule: Rule::Cache, binary });
                    }
                    note(&self.setup.cache_path, Rule::Cache, LookupResult::Absent);
                }
            }
        }
        None
    }

    /// Opens a name that has a slash in it.
    pub(super) fn open_path(&self, path: PathBuf, tried: &mut Vec<Place>) -> Option<Hit> {
        let directory = lexical(path.parent().unwrap_or(&path)).into();
        let (result, binary) = match self.look_at(&path) {
            Verdict::Stop(binary) => (LookupResult::Found, Some(binary)),
            Verdict::Next(sight) => (sight, None),
            Verdict::NextStage => (LookupResult::Unreadable, None),
        };
        tried.push(Place { directory, rule: Rule::Path, result });
        Some(Hit { path, rule: Rule::Path, binary: binary? })
    }

    fn look_in(&self, folder: &Path, name: &OsStr) -> (PathBuf, Verdict) {
        let Some(real) = self.files.canonical(folder).filter(|it| self.files.is_folder(it)) else {
            return (PathBuf::new(), Verdict::Next(LookupResult::NoFolder));
        };
        for subfolder in self.setup.subfolders.iter().filter(|it| self.files.exists(real.join(it)))
        {
            let path = folder.join(subfolder).join(name);
            if let verdict @ Verdict::Stop(_) = self.look_at(&path) {
                return (path, verdict);
            }
        }
        (folder.join(name), self.look_at(&real.join(name)))
    }

    fn look_at(&self, path: &Path) -> Verdict {
        match self.files.binary(path) {
            Ok(binary) if binary.elf.architecture != self.setup.architecture => {
                Verdict::Next(LookupResult::OtherMachine)
            }
            Ok(binary) => Verdict::Stop(Ok(binary)),
            Err(OpenError::Absent) => Verdict::Next(LookupResult::Absent),
            Err(OpenError::Forbidden) => Verdict::Next(LookupResult::Unreadable),
            Err(OpenError::Unreachable(_)) => Verdict::NextStage,
            Err(OpenError::Invalid(BinaryError::OtherClass)) => {
                Verdict::Next(LookupResult::OtherMachine)
            }
            Err(OpenError::Invalid(error)) => Verdict::Stop(Err(error.to_string())),
        }
    }
}

/// What follows `name` or `{name}` at the start of `text`.
fn after_token<'a>(text: &'a [u8], name: &str) -> Option<&'a [u8]> {
    if let Some(braced) = text.strip_prefix(b"{") {
        return braced.strip_prefix(name.as_bytes())?.strip_prefix(b"}");
    }
    let rest = text.strip_prefix(name.as_bytes())?;
    rest.first().is_none_or(|next| !next.is_ascii_alphanumeric() && *next != b'_').then_some(rest)
}
