//! From the versions that uv chose to their wheels' addresses.
//!
//! uv can write a lock with the addresses, but a lock needs hashes, and uv downloads every wheel whose
//! index gives none. So it is asked only for each version and its source, whose page is read here.

use std::path::Path;
use std::sync::LazyLock;

use itertools::Itertools;
use pep508_rs::pep440_rs::Version;
use regex::Regex;
use url::Url;

use super::Destination;
use super::tags::{file_name, preference};
use crate::host::normalise;
use crate::remote::{Client, RemoteError};

/// One release of one package.
pub struct Pin {
    name: String,
    version: Version,
    /// The index that has it, or else the pages and folders of `--find-links`.
    sources: Vec<Url>,
}

/// The pins in uv's answer, and the wheels that it names by address. Paths are from `folder`.
pub(super) fn parse(answer: &str, folder: &Path) -> Result<(Vec<Pin>, Vec<Url>), String> {
    let address =
        |text: &str| text.parse().ok().or_else(|| Url::from_file_path(folder.join(text)).ok());
    let (mut pins, mut wheels, mut links) = (Vec::<Pin>::new(), Vec::new(), Vec::new());
    let mut is_pinned = false;
    for line in answer.lines().filter_map(|line| line.split(" ; ").next()).map(str::trim) {
        if let Some(source) = line.strip_prefix("# from ") {
            if is_pinned && let Some(pin) = pins.last_mut() {
                pin.sources = Vec::from_iter(address(source));
            }
        } else if let Some(source) = line.strip_prefix("--find-links ") {
            links.extend(address(source));
        } else if line.contains(".whl") {
            wheels.extend(address(line.split_once(" @ ").map_or(line, |(_, url)| url)));
            is_pinned = false;
        } else if !line.is_empty() && !line.starts_with(['#', '-']) {
            let pin = line
                .split_once("==")
                .and_then(|(name, version)| Some((normalise(name), version.parse().ok()?)));
            let (name, version) = pin.ok_or("its answer has a line that is no pin and no wheel")?;
            pins.push(Pin { name, version, sources: links.clone() });
            is_pinned = true;
        }
    }
    Ok((pins, wheels))
}

impl Pin {
    /// Its best wheel for `destination`. The error is a predicate.
    pub fn locate(&self, client: &Client, destination: Destination) -> Result<Url, String> {
        let is_ours = |url: &Url| {
            let name = file_name(url);
            let parts = name.split('-').next_tuple();
            parts.is_some_and(|(name, version)| {
                normalise(name) == self.name
                    && version.parse().is_ok_and(|it: Version| it == self.version)
            })
        };
        let mut reason = "has no wheel for this Python and system on its index's page".to_owned();
        for source in &self.sources {
            // A source is an index, with a page for each package, or one page for all.
            let mut own = source.clone();
            own.path_segments_mut()
                .iter_mut()
                .for_each(|path| _ = path.pop_if_empty().extend([&self.name, ""]));
            for page in [&own, source] {
                match links(page, client) {
                    Ok(urls) => {
                        let ranked = urls
                            .into_iter()
                            .filter(is_ours)
                            .filter_map(|url| Some((preference(&url, destination)?, url)));
                        if let Some((_, url)) = ranked.max() {
                            return Ok(url);
                        }
                    }
                    Err(RemoteError::Absent(_)) => {}
                    Err(error) if page == &own => reason = format!("has a page that {error}"),
                    Err(_) => {}
                }
            }
        }
        Err(reason)
    }
}

impl std::fmt::Display for Pin {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}=={}", self.name, self.version)
    }
}

/// What the page or the folder at `url` lists.
fn links(url: &Url, client: &Client) -> Result<Vec<Url>, RemoteError> {
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)<a\s[^>]*?href\s*=\s*["']?([^"'>#\s]+)"#).expect("the pattern is valid")
    });
    let local = if url.scheme() == "file" { url.to_file_path().ok() } else { None };
    let (base, page, files) = match local {
        Some(path) => {
            let page =
                super::read_text(&path).or_else(|_| super::read_text(&path.join("index.html")));
            let files = path
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .flat_map(|it| Url::from_file_path(it.path()));
            (url.clone(), page.unwrap_or_default(), files.collect())
        }
        None => {
            client.page(url, super::LARGEST_FILE).map(|(base, page)| (base, page, Vec::new()))?
        }
    };
    let linked = LINK
        .captures_iter(&page)
        .flat_map(|found| base.join(&html_escape::decode_html_entities(&found[1])));
    // A page on a server has no say over this machine's files.
    Ok(linked
        .filter(|link| link.scheme() != "file" || url.scheme() == "file")
        .chain(files)
        .collect())
}
