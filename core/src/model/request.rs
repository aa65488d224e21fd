use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FilePath, Library, Need, Soname, Version, prose};

/// One library that was asked for, and what came of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    /// The name, as it was asked for.
    pub name: String,
    /// The process that asked.
    pub process: Option<u32>,
    /// The library or program that asked.
    pub by: Option<FilePath>,
    /// How it asked.
    pub via: Via,
    /// How we know the status.
    pub evidence: Basis,
    /// Whether it matters.
    #[serde(flatten)]
    pub need: Need,
    /// What came of it.
    pub status: Status,
    /// The file that won. Null with status `ok` means that a requirement will bring it.
    pub path: Option<FilePath>,
    /// Why that file won.
    pub rule: Option<Rule>,
    /// Every copy of this library on the machine, of any version.
    pub available: Vec<Library>,
    /// How many times it was asked for.
    #[serde(default)]
    pub count: u64,
    /// What the loader said, if the program asked it.
    #[serde(default)]
    pub error: Option<String>,
    /// What is wrong with the file that won. With status `ok`, it loads all the same.
    #[serde(default)]
    pub fault: Option<Fault>,
    /// Whether it is one that a traced program never got far enough to make.
    #[serde(default)]
    pub foreseen: bool,
    /// What was opened and so needed it, then each library down to `by`. Empty for a `dlopen`.
    #[serde(default)]
    pub chain: Vec<FilePath>,
    /// The loader's search, in order.
    #[serde(default)]
    pub tried: Vec<Place>,
    /// The CUDA major that the caller is built for, where that is known.
    #[serde(default)]
    pub cuda: Option<u32>,
    /// For a failure, the last other library that the process gave `dlopen`. It can tell why it asks.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub after: String,
    /// Which load it belongs to: a program's start, or one `dlopen`. Loads count up in time.
    #[serde(default)]
    pub load: usize,
    /// The lines of a log that tell of it, counted from 1.
    #[serde(default)]
    pub lines: Vec<u64>,
}

impl Request {
    /// The last component of its name.
    pub fn file_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    /// Its name, taken apart.
    pub fn soname(&self) -> Option<Soname<'_>> {
        Soname::parse(&self.name)
    }

    /// What all names of its library have in common: `cudnn`, or all of a name that is no soname.
    pub fn family(&self) -> &str {
        Soname::family(&self.name)
    }

    /// Whether it is missing or broken.
    pub fn failed(&self) -> bool {
        matches!(self.status, Status::Missing | Status::Broken)
    }

    /// Whether it failed, and that matters.
    pub fn is_required_failure(&self) -> bool {
        self.failed() && self.need == Need::Required
    }

    /// Whether it loads, and is still the wrong file.
    pub fn loads_wrong_file(&self) -> bool {
        self.status == Status::Ok && self.fault.is_some()
    }

    /// Whether it failed, or loads the wrong file.
    pub fn failed_or_wrong_file(&self) -> bool {
        self.failed() || self.loads_wrong_file()
    }

    /// Whether it failed, and that may matter.
    pub fn is_uncertain_failure(&self) -> bool {
        self.failed() && self.need == Need::Uncertain
    }

    /// The file at the top of the load that led to it, or else the one that asked.
    pub fn initiator(&self) -> Option<&FilePath> {
        self.chain.first().or(self.by.as_ref())
    }

    /// The symbol that the loader refused it for, where the files show no fault.
    pub fn refused_symbol(&self) -> Option<&str> {
        if self.fault != Some(Fault::Refused) {
            return None;
        }
        Some(self.error.as_ref()?.split_once("undefined symbol: ")?.1)
    }

    /// The copy that won.
    pub fn winner(&self) -> Option<&Library> {
        let Some(path) = &self.path else {
            return self
                .available
                .iter()
                .find(|it| self.status == Status::Ok && it.expected && it.matches);
        };
        self.available
            .iter()
            .find(|it| it.path.parent() == path.parent() && it.is_named(&path.name()))
    }

    /// The other copies that are the very release that it asks for, best first.
    pub fn alternatives(&self) -> impl Iterator<Item = &Library> {
        self.available
            .iter()
            .filter(|copy| copy.matches && copy.unusable.is_none() && Some(*copy) != self.winner())
    }
}

/// How a library is asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Via {
    /// By a call of `dlopen` or `dlmopen`.
    #[default]
    Dlopen,
    /// By a NEEDED entry.
    Needed,
}

/// How something is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// It was seen to happen.
    Observed,
    /// It was worked out from the files.
    #[default]
    Predicted,
    /// A log says so.
    Quoted,
}

/// What came of a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// A working file was found.
    Ok,
    /// No file was found.
    Missing,
    /// A file was found, and cannot work.
    Broken,
    /// We cannot tell.
    #[default]
    Unknown,
}

/// The steps of the loader's search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    /// The process had it already.
    Loaded,
    /// It was asked for by path.
    Path,
    /// DT_RPATH of the caller, of what needed the caller, or of the program.
    Rpath,
    /// `LD_LIBRARY_PATH`, as it was when the process started.
    LdLibraryPath,
    /// The caller's own DT_RUNPATH.
    Runpath,
    /// `ld.so.cache`.
    Cache,
    /// The folders that are built into the loader.
    Default,
}

impl Rule {
    /// The name that people know it by.
    pub fn title(self) -> &'static str {
        match self {
            Self::Loaded => "already loaded",
            Self::Path => "its path",
            Self::Rpath => "RPATH",
            Self::LdLibraryPath => "LD_LIBRARY_PATH",
            Self::Runpath => "RUNPATH",
            Self::Cache => "ld.so.cache",
            Self::Default => "default folder",
        }
    }
}

/// One step of a search.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    /// The folder that was tried, or the cache file.
    pub directory: FilePath,
    /// The rule that put it there.
    pub rule: Rule,
    /// What was there.
    pub result: LookupResult,
}

/// What the loader saw in one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LookupResult {
    /// The file.
    Found,
    /// Nothing of that name.
    Absent,
    /// No such folder.
    NoFolder,
    /// A file for another CPU, which it skips.
    OtherMachine,
    /// A file that this user may not read.
    Unreadable,
}

super::display_as_json!(Via, Basis, Status, Rule, LookupResult);

/// Why a file that was found cannot work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", tag = "kind")]
pub enum Fault {
    /// It is not a whole shared library.
    Damaged {
        /// What is wrong with it.
        reason: String,
    },
    /// It lacks symbol versions that its user was linked against.
    LacksVersions {
        /// Those versions.
        versions: Vec<String>,
    },
    /// It lacks symbols that its user was linked against.
    LacksSymbols {
        /// Those symbols.
        symbols: Vec<String>,
    },
    /// It uses symbols that nothing in the process defines.
    UndefinedSymbols {
        /// Those symbols.
        symbols: Vec<String>,
    },
    /// It is sound, and something that it needs is not.
    Dependency {
        /// The first such library.
        name: String,
    },
    /// It asks for an executable stack, which this glibc gives to no library that is opened later.
    ExecutableStack,
    /// It is another version under this one's name.
    Disguised {
        /// The name that the file gives itself.
        soname: String,
    },
    /// It is from another release than the rest of its product.
    Mixed {
        /// The part that it should go with.
        with: FilePath,
    },
    /// It is older than the one that its user was built with.
    Older {
        /// That version.
        built_with: Version,
        /// That user.
        user: String,
    },
    /// The loader refused it for a reason that the files do not show.
    #[serde(other)]
    Refused,
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Damaged { reason } => formatter.write_str(reason),
            Self::LacksVersions { versions } => {
                write!(formatter, "lacks version {}", prose::some_of(versions, 1))
            }
            Self::LacksSymbols { symbols } => {
                write!(formatter, "lacks {}", prose::count(symbols.len(), "symbol"))
            }
            Self::UndefinedSymbols { symbols } => {
                formatter.write_str(&prose::count(symbols.len(), "undefined symbol"))
            }
            Self::Dependency { name } => write!(formatter, "needs {name}"),
            Self::ExecutableStack => formatter.write_str("needs an executable stack"),
            Self::Disguised { soname } => write!(formatter, "is really {soname}"),
            Self::Mixed { with } => write!(formatter, "does not go with {}", with.name()),
            Self::Older { built_with, user } => {
                write!(formatter, "is older than the {built_with} that {user} was built with")
            }
            Self::Refused => formatter.write_str("refused by the loader"),
        }
    }
}
