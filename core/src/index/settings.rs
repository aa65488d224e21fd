//! The user's own indexes, credentials, proxy and certificates, from where uv and pip keep them.
//! Neither resolver passes credentials on in its answer, so we must find them too.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use configparser::ini::Ini;
use itertools::Itertools;
use regex::Regex;
use url::Url;

use crate::host::Environment;
use crate::model::text_of;
use crate::remote::{Access, Login};

const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
const UV_INDEXES: [&str; 4] =
    ["UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"];

/// Those settings.
pub struct Settings<'a> {
    environment: &'a Environment,
    /// pip's, by their names in its files.
    pip: HashMap<String, String>,
    /// The tables of uv's files.
    uv: Vec<toml::Table>,
}

impl<'a> Settings<'a> {
    /// Reads the files of both tools. `prefix` is the Python environment's folder.
    pub fn read(environment: &'a Environment, prefix: Option<&Path>) -> Self {
        let home =
            |path: &'static str| environment.folders("HOME").map(move |home| home.join(path));
        let user = environment.folders("XDG_CONFIG_HOME").chain(home(".config")).next();
        let shared = ["/etc/xdg", "/etc"].map(PathBuf::from).into_iter().chain(user).collect_vec();

        // Each overrides those before it.
        let files = [PathBuf::from("/etc/pip.conf")].into_iter().chain(home(".pip/pip.conf"));
        let files = files
            .chain(shared.iter().map(|it| it.join("pip/pip.conf")))
            .chain(prefix.map(|it| it.join("pip.conf")));
        let mut pip = HashMap::new();
        for text in files
            .chain(environment.folders("PIP_CONFIG_FILE"))
            .filter_map(|it| super::read_text(&it).ok())
        {
            let mut parser = Ini::new();
            parser.set_multiline(true);
            parser.set_inline_comment_symbols(Some(&[]));
            let mut sections = parser.read(text).unwrap_or_default();
            let pairs = ["global", "install"]
                .into_iter()
                .filter_map(|name| sections.remove(name))
                .flatten();
            pip.extend(pairs.filter_map(|(key, value)| Some((key.replace('_', "-"), value?))));
        }
        pip.extend(environment.variables.iter().filter_map(|(name, value)| {
            Some((
                name.to_str()?.strip_prefix("PIP_")?.to_lowercase().replace('_', "-"),
                text_of(value),
            ))
        }));

        let table = |path: PathBuf| super::read_text(&path).ok()?.parse::<toml::Table>().ok();
        let of_project = |folder: &Path| {
            let tool = || {
                table(folder.join("pyproject.toml"))?.get("tool")?.get("uv")?.as_table().cloned()
            };
            table(folder.join("uv.toml")).or_else(tool)
        };
        let files = shared
            .iter()
            .map(|it| it.join("uv/uv.toml"))
            .chain(environment.folders("UV_CONFIG_FILE"));
        let project =
            environment.folders("UV_PROJECT").next().unwrap_or(environment.directory.clone());
        let uv = files
            .filter_map(table)
            // In a workspace uv reads the top folder's file, and otherwise the nearest.
            .chain(project.ancestors().filter_map(of_project))
            .collect();
        Self { environment, pip, uv }
    }

    fn variable(&self, name: &str) -> Option<String> {
        Some(text_of(self.environment.value(name))).filter(|value| !value.is_empty())
    }

    /// How long a server may be silent.
    pub(super) fn timeout(&self) -> Duration {
        let uv = self.variable("UV_HTTP_TIMEOUT");
        [uv.as_ref(), self.pip.get("timeout"), self.pip.get("default-timeout")]
            .into_iter()
            .find_map(|seconds| seconds?.parse::<u16>().ok().filter(|seconds| *seconds > 0))
            .map_or(USUAL_TIMEOUT, |seconds| Duration::from_secs(seconds.into()))
    }

    /// Whether a setting has uv keep its cache among the user's files.
    pub(super) fn puts_uv_cache_in_project(&self) -> bool {
        let in_files = self.uv.iter().filter_map(|table| table.get("cache-dir")?.as_str());
        let in_variable = self.variable("UV_CACHE_DIR");
        in_files.chain(in_variable.as_deref()).any(|cache| self.is_in_project(cache))
    }

    /// Whether a setting has pip keep its cache among the user's files.
    pub(super) fn puts_pip_cache_in_project(&self) -> bool {
        self.pip.get("cache-dir").is_some_and(|cache| self.is_in_project(cache))
    }

    /// Whether `path` depends on where we are run, or lies in the project that we are run in.
    fn is_in_project(&self, path: &str) -> bool {
        let here = self.environment.directory.as_path();
        let is_top = |folder: &&Path| {
            [".git", "pyproject.toml"].iter().any(|name| folder.join(name).exists())
        };
        let project = here.ancestors().filter(is_top).last().unwrap_or(here);
        !path.starts_with(['/', '~']) || Path::new(path).starts_with(project)
    }

    /// Every text of uv's that may name an index.
    fn uv_indexes(&self) -> impl Iterator<Item = String> {
        let tables = self.uv.iter().flat_map(|table| {
            table.get("pip").and_then(toml::Value::as_table).into_iter().chain([table])
        });
        let values = tables
            .flat_map(|table| ["index", "index-url", "extra-index-url"].map(|key| table.get(key)));
        values
            .flatten()
            .map(ToString::to_string)
            .chain(UV_INDEXES.into_iter().filter_map(|name| self.variable(name)))
    }

    /// The variables that make uv use pip's settings, which it does not read, where it has none.
    pub(super) fn for_uv(&self) -> Vec<(&'static str, String)> {
        let indexes = [
            ("UV_INDEX_URL", "index-url", " "),
            ("UV_EXTRA_INDEX_URL", "extra-index-url", " "),
            ("UV_FIND_LINKS", "find-links", ","),
        ];
        let indexes = indexes.into_iter().filter(|_| self.uv_indexes().next().is_none());
        let all = indexes.chain([
            ("HTTP_PROXY", "proxy", " "),
            ("HTTPS_PROXY", "proxy", " "),
            ("SSL_CERT_FILE", "cert", " "),
        ]);
        let unset = all.filter(|(name, ..)| self.variable(name).is_none());
        let mut variables = unset
            .filter_map(|(name, key, separator)| {
                Some((name, self.pip.get(key)?.split_whitespace().join(separator)))
            })
            .collect_vec();
        // pip takes the best version from any of its indexes, and uv from the first that has one.
        if variables.iter().any(|(name, _)| *name == "UV_EXTRA_INDEX_URL")
            && self.variable("UV_INDEX_STRATEGY").is_none()
        {
            variables.push(("UV_INDEX_STRATEGY", "unsafe-best-match".to_owned()));
        }
        variables
    }

    /// uv's indexes that have a name, whose credentials may be in variables of that name.
    fn named_logins(&self) -> impl Iterator<Item = (Url, Login)> {
        let listed = self.uv.iter().filter_map(|table| table.get("index")?.as_array()).flatten();
        let listed = listed.filter_map(|it| {
            Some(format!("{}={}", it.get("name")?.as_str()?, it.get("url")?.as_str()?))
        });
        let words = listed
            .chain(self.uv_indexes())
            .flat_map(|it| it.split_whitespace().map(str::to_owned).collect_vec());
        words.filter_map(|word| {
            let (name, url) = word.split_once('=')?;
            let name = name.to_uppercase().replace(['-', '.'], "_");
            let [user, password] = ["USERNAME", "PASSWORD"]
                .map(|part| self.variable(&format!("UV_INDEX_{name}_{part}")));
            user.as_ref().or(password.as_ref())?;
            Some((url.parse().ok()?, Login(user.unwrap_or_default(), password.unwrap_or_default())))
        })
    }

    /// How to reach the servers that the settings name, and those of the requirements `lines`.
    pub fn access(&self, lines: &[String]) -> Access {
        static WITH_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"https?://[^\s/"']+@[^\s/"',]+"#).expect("the pattern is valid")
        });
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$\{(\w+)\}").expect("the pattern is valid"));
        let indexes = ["index-url", "extra-index-url", "find-links"]
            .into_iter()
            .filter_map(|key| self.pip.get(key).cloned());
        let text = indexes
            .chain(self.uv_indexes())
            .chain(self.variable("UV_FIND_LINKS"))
            .chain(lines.iter().cloned())
            .join("\n");
        let text = VARIABLE.replace_all(&text, |found: &regex::Captures| {
            self.variable(&found[1]).unwrap_or_default()
        });
        let urls = WITH_LOGIN.find_iter(&text).filter_map(|found| found.as_str().parse().ok());
        let logins = urls
            .filter_map(|url| Login::of(&url).map(|login| (url, login)))
            .chain(self.named_logins());
        let netrc = netrc::Netrc::new().unwrap_or_default().hosts.into_iter();
        let certificates =
            self.pip.get("cert").cloned().into_iter().chain(self.variable("REQUESTS_CA_BUNDLE"));
        Access {
            logins: logins.map(|(url, login)| (url.origin(), login)).collect(),
            netrc: netrc.map(|(host, entry)| (host, Login(entry.login, entry.password))).collect(),
            proxy: self.pip.get("proxy").cloned(),
            certificates: certificates.map_into().collect(),
            timeout: self.timeout(),
        }
    }
}
