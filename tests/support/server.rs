//! A package index and file server on loopback, which can be made to misbehave.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use itertools::Itertools;

/// One request, as it arrived.
#[derive(Clone, Default)]
pub(crate) struct Asked {
    /// How many came before it.
    pub(crate) number: usize,
    pub(crate) connection: usize,
    pub(crate) path: String,
    pub(crate) authorization: Option<String>,
    pub(crate) is_ours: bool,
    /// How many bytes of a file it was sent.
    pub(crate) sent: u64,
    range: Option<(u64, u64)>,
    is_head: bool,
}

pub(crate) enum Answer {
    Properly,
    IgnoringRanges,
    /// As if the file had been replaced.
    Changed,
    /// With half of the body, and then no more.
    Dropping,
    Stalling,
    /// A byte now and then, from the body on or from the very start.
    Dripping {
        in_head: bool,
    },
    /// With this status and these headers, and no body.
    Only(String),
}

pub(crate) struct Server {
    /// As in `127.0.0.1:4000`.
    pub(crate) address: String,
    log: Arc<Mutex<Vec<Asked>>>,
}

impl Server {
    /// Serves the files of `folder` at `/NAME`, and an index of them at `/simple`.
    pub(crate) fn start(
        folder: impl Into<PathBuf>,
        behave: impl Fn(&Asked) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { address: listener.local_addr().unwrap().to_string(), log: Arc::default() };
        let shared = Arc::new((folder.into(), behave, Arc::clone(&server.log)));
        std::thread::spawn(move || {
            for (connection, stream) in listener.incoming().flatten().enumerate() {
                let shared = Arc::clone(&shared);
                std::thread::spawn(move || {
                    serve(&stream, connection, &shared.0, &shared.1, &shared.2)
                });
            }
        });
        server
    }

    /// How many bytes have been sent to any client since the last `take`.
    pub(crate) fn sent(&self) -> u64 {
        self.log.lock().unwrap().iter().map(|asked| asked.sent).sum()
    }

    /// The requests that cudatrace itself has made since the last call.
    pub(crate) fn take(&self) -> Vec<Asked> {
        self.log.lock().unwrap().drain(..).filter(|asked| asked.is_ours).collect()
    }
}

fn serve(
    mut stream: &TcpStream,
    connection: usize,
    folder: &Path,
    behave: &dyn Fn(&Asked) -> Answer,
    log: &Mutex<Vec<Asked>>,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut lines = BufReader::new(stream).lines();
    while let Some(first) = lines.next().transpose()? {
        let headers =
            lines.by_ref().map_while(Result::ok).take_while(|line| !line.is_empty()).collect_vec();
        let header = |name: &str| {
            headers.iter().find_map(|it| {
                Some(it.split_once(": ").filter(|it| it.0.eq_ignore_ascii_case(name))?.1)
            })
        };
        let range = header("range").and_then(|it| {
            it.strip_prefix("bytes=")?.split('-').flat_map(str::parse).collect_tuple()
        });
        let mut log = log.lock().unwrap();
        let mut asked = Asked {
            number: log.len(),
            connection,
            path: first.split([' ', '?']).nth(1).unwrap().to_owned(),
            authorization: header("authorization").map(str::to_owned),
            is_ours: header("user-agent").is_some_and(|agent| agent.starts_with("cudatrace")),
            is_head: first.starts_with("HEAD"),
            range,
            sent: 0,
        };
        let answer = behave(&asked);
        let (head, body, length) = respond(&asked, &answer, folder)?;
        asked.sent = if asked.is_head { 0 } else { length };
        log.push(asked.clone());
        drop(log);
        let head = format!("HTTP/1.1 {head}\r\nContent-Length: {length}\r\n\r\n");
        if let Answer::Dripping { in_head } = answer {
            let (at_once, dripped) = head.as_bytes().split_at(if in_head { 0 } else { head.len() });
            stream.write_all(at_once)?;
            for byte in BufReader::new(dripped.chain(body)).bytes() {
                stream.write_all(&[byte?])?;
                std::thread::sleep(std::time::Duration::from_millis(200));
            }
            continue;
        }
        stream.write_all(head.as_bytes())?;
        let is_cut = matches!(answer, Answer::Dropping | Answer::Stalling);
        io::copy(&mut body.take(asked.sent / if is_cut { 2 } else { 1 }), &mut stream)?;
        if matches!(answer, Answer::Dropping) {
            break;
        }
    }
    Ok(())
}

/// The status with its headers, the body, and the body's length.
fn respond(
    asked: &Asked,
    answer: &Answer,
    folder: &Path,
) -> io::Result<(String, Box<dyn Read>, u64)> {
    let empty = |head: &str| Ok((head.to_owned(), Box::new(io::empty()) as Box<dyn Read>, 0));
    if let Answer::Only(head) = answer {
        return empty(head);
    } else if let Some(project) = asked.path.strip_prefix("/simple/") {
        let start = project.replace('-', "_").replace('/', "-");
        let names =
            folder.read_dir()?.flatten().map(|entry| entry.file_name().into_string().unwrap());
        let names =
            names.filter(|name| name.to_lowercase().starts_with(&start) && name.ends_with(".whl"));
        let page = names.map(|name| format!("<a href=\"/{name}\">{name}</a>")).join("\n");
        let length = page.len() as u64;
        return Ok((
            "200 OK\r\nContent-Type: text/html".to_owned(),
            Box::new(io::Cursor::new(page)),
            length,
        ));
    }
    let Ok(mut file) = File::open(folder.join(&asked.path[1..])) else {
        return empty("404 Not Found");
    };
    let (size, tag) = (file.metadata()?.len(), matches!(answer, Answer::Changed));
    let common = format!("ETag: \"{tag}\"\r\nAccept-Ranges: bytes");
    match asked.range.filter(|_| !matches!(answer, Answer::IgnoringRanges)) {
        None => Ok((format!("200 OK\r\n{common}"), Box::new(file), size)),
        Some((first, last)) => {
            let last = last.min(size - 1);
            file.seek(SeekFrom::Start(first))?;
            let head = format!(
                "206 Partial Content\r\n{common}\r\nContent-Range: bytes {first}-{last}/{size}"
            );
            Ok((head, Box::new(file), last + 1 - first))
        }
    }
}
