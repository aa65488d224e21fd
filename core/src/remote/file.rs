//! A remote file. What is fetched goes into a sparse file, so no byte is fetched twice and memory
//! stays small.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use itertools::Itertools;
use tempfile::NamedTempFile;
use ureq::Body;
use ureq::http::{Response, StatusCode, header};
use url::Url;

use super::client::{Client, RemoteError, field, retrying};
use crate::store::Store;

const BLOCK: u64 = 16 << 10;
/// A failed request is made again from its start, so none is long.
const LONGEST_REQUEST: usize = 512;
/// The largest real wheel has 4 GB.
const LARGEST_DOWNLOAD: u64 = 32 << 30;

/// Where fetched bytes go.
#[derive(Clone, Copy)]
pub struct Downloads<'a> {
    /// Whole files, from servers that ignore ranges, stay here.
    pub store: &'a Store,
    /// Is told how many bytes of how many such a download has.
    pub progress: &'a (dyn Fn(u64, u64) + Sync),
}

/// A file on a server.
pub struct Remote {
    client: Arc<Client>,
    url: Url,
    /// Where its redirects led.
    direct: Url,
    size: u64,
    version: Option<String>,
    file: File,
    /// The blocks that `file` has, unless it has them all.
    present: Option<Mutex<HashSet<u64>>>,
    fetched: AtomicU64,
    failure: OnceLock<RemoteError>,
}

/// What tells one file at a URL from a later one.
fn version(response: &Response<Body>) -> Option<String> {
    field(response, &header::ETAG).or(field(response, &header::LAST_MODIFIED)).map(str::to_owned)
}

/// Where a partial answer starts, and the size of the whole.
fn extent(response: &Response<Body>) -> Option<(u64, u64)> {
    let (part, size) =
        field(response, &header::CONTENT_RANGE)?.strip_prefix("bytes ")?.split_once('/')?;
    Some((part.split('-').next()?.parse().ok()?, size.parse().ok()?))
}

fn no_room(error: &io::Error) -> RemoteError {
    RemoteError::Other(format!("there is nowhere to put it: {error}"))
}

/// Copies the body of `response` to `range` of `file`, and gives where it ended.
fn save(
    client: &Client,
    response: Response<Body>,
    file: &File,
    range: Range<u64>,
    progress: impl Fn(u64),
) -> Result<u64, RemoteError> {
    let mut at = range.start;
    client.read_body(response, |bytes| {
        if at + bytes.len() as u64 > range.end {
            return Err(RemoteError::Other("its server sends more than it should".to_owned()));
        }
        file.write_all_at(bytes, at).map_err(|error| no_room(&error))?;
        at += bytes.len() as u64;
        progress(at);
        Ok(())
    })?;
    Ok(at)
}

impl Remote {
    /// Learns the size of the file at `url`, or downloads it if its server ignores ranges.
    pub fn open(
        client: &Arc<Client>,
        url: &Url,
        downloads: Downloads,
    ) -> Result<Self, RemoteError> {
        retrying(|| {
            let (direct, response) = client.get(url, Some(&(0..BLOCK)))?;
            let temporary =
                NamedTempFile::new_in(&downloads.store.folder).map_err(|error| no_room(&error))?;
            let (version, length) = (version(&response), response.body().content_length());
            let (file, size, fetched, present) = match (response.status(), extent(&response)) {
                (StatusCode::OK, _) => {
                    let key = (url.origin().ascii_serialization(), url.path(), &version, length);
                    let is_whole = |file: &File| file.metadata().ok().map(|it| it.len()) == length;
                    if let Some(file) =
                        downloads.store.open(&key).filter(|it| version.is_some() && is_whole(it))
                    {
                        (file, length.unwrap_or_default(), 0, None)
                    } else {
                        let progress = |done| (downloads.progress)(done, length.unwrap_or(done));
                        let size = save(
                            client,
                            response,
                            temporary.as_file(),
                            0..LARGEST_DOWNLOAD,
                            progress,
                        )?;
                        (downloads.store.keep(&key, temporary), size, size, None)
                    }
                }
                (StatusCode::PARTIAL_CONTENT, Some((0, size))) => {
                    let end = save(client, response, temporary.as_file(), 0..BLOCK, drop)?;
                    let present = (end == size.min(BLOCK)).then_some(0).into_iter().collect();
                    (temporary.into_file(), size, end, Some(Mutex::new(present)))
                }
                (StatusCode::RANGE_NOT_SATISFIABLE, _) => (temporary.into_file(), 0, 0, None),
                _ => return Err(wrong_part()),
            };
            let (client, url, fetched) = (Arc::clone(client), url.clone(), fetched.into());
            Ok(Self {
                client,
                url,
                direct,
                size,
                version,
                file,
                present,
                fetched,
                failure: OnceLock::new(),
            })
        })
    }

    /// Its size.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// How many of its bytes have been fetched.
    pub fn fetched(&self) -> u64 {
        self.fetched.load(Ordering::Relaxed)
    }

    /// Why some read failed, after which no more is fetched.
    pub fn failure(&self) -> Option<&RemoteError> {
        self.failure.get()
    }

    fn present(&self) -> Option<MutexGuard<'_, HashSet<u64>>> {
        Some(self.present.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Reads at `offset`. If that takes a request, it also fetches on as far as `until`.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64, until: u64) -> io::Result<usize> {
        let end = offset.saturating_add(buffer.len() as u64).min(self.size);
        let blocks = |end: u64| offset / BLOCK..end.min(self.size).div_ceil(BLOCK);
        while let Some(present) = self.present() {
            let Some(first) = blocks(end).find(|block| !present.contains(block)) else { break };
            let run =
                (first..blocks(end.max(until)).end).take_while(|block| !present.contains(block));
            let run = run.take(LONGEST_REQUEST).collect_vec();
            drop(present);
            self.fetch(&(first * BLOCK..self.size.min((first + run.len() as u64) * BLOCK)))?;
            self.present().iter_mut().for_each(|present| present.extend(&run));
        }
        self.file.read_at(buffer, offset)
    }

    fn fetch(&self, range: &Range<u64>) -> io::Result<()> {
        let attempt = || {
            let (_, response) = match self.client.get(&self.direct, Some(range)) {
                // The signed address that a redirect gave may have run out.
                Err(RemoteError::Refused(_)) if self.direct != self.url => {
                    self.client.get(&self.url, Some(range))
                }
                answer => answer,
            }?;
            let extent = extent(&response);
            if version(&response) != self.version
                || extent.is_some_and(|(_, size)| size != self.size)
            {
                return Err(RemoteError::Changed);
            }
            let is_right = extent == Some((range.start, self.size));
            if !is_right
                || save(&self.client, response, &self.file, range.clone(), drop)? != range.end
            {
                return Err(wrong_part());
            }
            self.fetched.fetch_add(range.end - range.start, Ordering::Relaxed);
            Ok(())
        };
        let result = self.failure().cloned().map_or_else(|| retrying(attempt), Err);
        result.map_err(|error| io::Error::other(self.failure.get_or_init(|| error).clone()))
    }
}

fn wrong_part() -> RemoteError {
    RemoteError::Connection("its server did not send the part that was asked for".to_owned())
}
