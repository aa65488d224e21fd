//! One request for a range: its credentials, its redirects and its retries.

use std::collections::HashMap;
use std::io::Read;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use ureq::http::{Response, StatusCode, header};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};
use url::{Origin, Url};

const MAX_REDIRECTS: usize = 10;
const RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const CONNECTIONS: usize = 16;
/// In bytes a second. Sixteen connections that share the worst of mobile links each get more.
const SLOWEST_RATE: u64 = 1000;

/// A user's name and password.
#[derive(Clone)]
pub struct Login(pub String, pub String);

impl Login {
    /// The one that is written in `url`.
    pub fn of(url: &Url) -> Option<Self> {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = (url.username(), url.password().unwrap_or_default());
        (!user.is_empty() || !password.is_empty()).then(|| Self(decode(user), decode(password)))
    }
}

/// How the user reaches servers.
#[derive(Clone, Default)]
pub struct Access {
    /// The login for each scheme, host and port.
    pub logins: HashMap<Origin, Login>,
    /// The logins of `.netrc`, by host.
    pub netrc: HashMap<String, Login>,
    /// A proxy, in place of the one that the environment names.
    pub proxy: Option<String>,
    /// Files of certificates to trust beside the system's.
    pub certificates: Vec<PathBuf>,
    /// How long a server may be silent.
    pub timeout: Duration,
}

/// Why a remote file cannot be read. It reads as a predicate.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RemoteError {
    /// The server wants credentials, or other ones.
    #[error(
        "is refused by its server ({0}); put the credentials in the index's URL or in ~/.netrc"
    )]
    Refused(StatusCode),
    /// It has no such file.
    #[error("is not on its server ({0})")]
    Absent(StatusCode),
    /// It is overloaded or failing, and may have said how long to wait.
    #[error("is not being served just now ({0}); try again later")]
    Busy(StatusCode, Option<Duration>),
    /// It stopped sending.
    #[error("cannot be fetched: its server has stalled")]
    Stalled,
    /// It sends a little now and then, and would never finish.
    #[error("cannot be fetched: its server sends less than {} kB a second", SLOWEST_RATE / 1000)]
    TooSlow,
    /// The connection could not be made, or was lost.
    #[error("cannot be fetched: {0}")]
    Connection(String),
    /// Two requests got parts of different files.
    #[error("changed on its server while it was being read; try again")]
    Changed,
    /// Something that another try will not mend.
    #[error("cannot be fetched: {0}")]
    Other(String),
}

impl From<ureq::Error> for RemoteError {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::Timeout(_) => Self::Stalled,
            ureq::Error::Io(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
                Self::Connection("its server dropped the connection".to_owned())
            }
            error => Self::Connection(error.to_string()),
        }
    }
}

/// A pool of connections.
pub struct Client {
    agent: Agent,
    access: Access,
}

impl Client {
    /// One that reaches servers as `access` says.
    pub fn new(access: Access) -> Self {
        let own = access
            .certificates
            .iter()
            .map(|file| rustls_native_certs::load_certs_from_paths(Some(file), None));
        let roots =
            own.chain([rustls_native_certs::load_native_certs()]).flat_map(|loaded| loaded.certs);
        #[expect(
            deprecated,
            reason = "the other provider doubles the build, and needs more than a C compiler"
        )]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::from(roots.map(|root| Certificate::from_der(&root).to_owned())))
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let timeout = Some(access.timeout);
        let settings = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(
                access
                    .proxy
                    .as_ref()
                    .and_then(|proxy| Proxy::new(proxy).ok())
                    .or_else(Proxy::try_from_env),
            )
            .user_agent(concat!("cudatrace/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(4 * CONNECTIONS)
            .max_idle_connections_per_host(CONNECTIONS)
            .timeout_connect(timeout)
            .timeout_resolve(timeout)
            .timeout_recv_response(timeout)
            .timeout_per_read(timeout);
        Self { agent: settings.build().into(), access }
    }

    /// The text of the page at `url`, of up to `most` bytes, with the URL that gave it.
    pub fn page(&self, url: &Url, most: u64) -> Result<(Url, String), RemoteError> {
        retrying(|| {
            let (url, response) = self.get(url, None)?;
            let mut page = Vec::new();
            self.read_body(response, |bytes| {
                page.extend_from_slice(bytes);
                if page.len() as u64 > most {
                    return Err(RemoteError::Other(format!("it is larger than {} MB", most >> 20)));
                }
                Ok(())
            })?;
            Ok((url, String::from_utf8_lossy(&page).into_owned()))
        })
    }

    /// Gives `take` each piece of the body of `response`, for as long as they come fast enough.
    pub(super) fn read_body(
        &self,
        response: Response<Body>,
        mut take: impl FnMut(&[u8]) -> Result<(), RemoteError>,
    ) -> Result<(), RemoteError> {
        let mut body = response.into_body().into_reader();
        let mut buffer = vec![0; 128 << 10];
        let (mut period_start, mut period_bytes) = (Instant::now(), 0);
        loop {
            let length = body.read(&mut buffer).map_err(ureq::Error::from)?;
            if length == 0 {
                return Ok(());
            }
            take(&buffer[..length])?;
            period_bytes += length as u64;
            let elapsed = period_start.elapsed();
            if elapsed >= self.access.timeout {
                if period_bytes < SLOWEST_RATE * elapsed.as_secs() {
                    return Err(RemoteError::TooSlow);
                }
                (period_start, period_bytes) = (Instant::now(), 0);
            }
        }
    }

    /// Asks for `range` of `url`, or for a page, and gives the answer with the URL that gave it.
    pub(super) fn get(
        &self,
        url: &Url,
        range: Option<&Range<u64>>,
    ) -> Result<(Url, Response<Body>), RemoteError> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut bare = url.clone();
            let _ = (bare.set_username(""), bare.set_password(None));
            bare.set_fragment(None);
            let mut request = self.agent.get(bare.as_str());
            request = match range {
                Some(range) => request
                    .header(header::RANGE, format!("bytes={}-{}", range.start, range.end - 1)),
                None => {
                    request.header(header::ACCEPT, "text/html, application/vnd.pypi.simple.v1+html")
                }
            };
            // Each hop gets only what is known for its own server, so no login follows a redirect.
            if let Some(Login(user, password)) = Login::of(&url).or_else(|| self.login(&url)) {
                let basic = BASE64_STANDARD.encode(format!("{user}:{password}"));
                request = request.header(header::AUTHORIZATION, format!("Basic {basic}"));
            }
            let response = request.call()?;
            let status = response.status();
            match (status.as_u16(), field(&response, &header::LOCATION)) {
                (200 | 206 | 416, _) => return Ok((url, response)),
                (300..=399, Some(next)) => {
                    let next = url
                        .join(next)
                        .map_err(|_| RemoteError::Other("it is redirected to no URL".to_owned()));
                    url = next?;
                }
                (401 | 403 | 407, _) => return Err(RemoteError::Refused(status)),
                (404 | 410, _) => return Err(RemoteError::Absent(status)),
                (408 | 429 | 500.., _) => {
                    let wait = field(&response, &header::RETRY_AFTER)
                        .and_then(|seconds| seconds.parse().ok());
                    return Err(RemoteError::Busy(status, wait.map(Duration::from_secs)));
                }
                _ => return Err(RemoteError::Other(format!("its server answered {status}"))),
            }
        }
        Err(RemoteError::Other("its redirects do not end".to_owned()))
    }

    fn login(&self, url: &Url) -> Option<Login> {
        self.access
            .logins
            .get(&url.origin())
            .or_else(|| self.access.netrc.get(url.host_str()?))
            .cloned()
    }
}

pub(super) fn field<'a>(
    response: &'a Response<Body>,
    name: &header::HeaderName,
) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Runs `attempt` again, after a pause that grows, while its failure may pass.
pub(super) fn retrying<T>(
    mut attempt: impl FnMut() -> Result<T, RemoteError>,
) -> Result<T, RemoteError> {
    for retry in 0..RETRIES {
        let asked = match attempt() {
            Err(RemoteError::Busy(_, asked)) => asked,
            Err(RemoteError::Stalled | RemoteError::Connection(_)) => None,
            settled => return settled,
        };
        std::thread::sleep(asked.unwrap_or(FIRST_PAUSE * 4u32.pow(retry) / 2).min(LONGEST_PAUSE));
    }
    attempt()
}
