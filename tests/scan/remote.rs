//! Wheels on a server, and servers that misbehave.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};

use itertools::Itertools;

use super::{scan, with_wheels};
use crate::support::Sandbox;
use crate::support::server::{Answer, Asked, Server};

/// `demo-1.whl`, in which a library stands between two large files that are of no use to us.
fn sandbox() -> Sandbox {
    let script = "package demo 1; empty $PACKAGE/demo/b.so stubs/libcublas.so.12
        for name in a c; do head -c 1000000 /dev/urandom > $PACKAGE/demo/$name.dat; done";
    with_wheels(script, &["demo-1"])
}

fn sent(requests: &[Asked]) -> u64 {
    requests.iter().map(|asked| asked.sent).sum()
}

#[test]
fn only_what_matters_is_fetched_and_the_second_time_only_the_directory() {
    let sandbox = sandbox();
    let server = Server::start(sandbox.root(), |_| Answer::Properly);
    let url = format!("http://{}/demo-1.whl", server.address);
    let (first, requests) = (scan(&sandbox, &url), server.take());
    assert_eq!(first.troubles(), ["libcublas.so.12"]);
    assert_eq!(first.report.reading.as_ref().unwrap().fetched_bytes, sent(&requests));
    assert!(sent(&requests) < 200_000 && requests.iter().map(|it| it.connection).all_equal());

    let (second, again) = (scan(&sandbox, &url), server.take());
    assert_eq!(second.verdict(), first.verdict());
    assert!(again.len() < requests.len());

    sandbox.build(
        "for entry in .cache/cudatrace/facts/*; do printf 'xx' | dd of=$entry conv=notrunc; done",
    );
    assert_eq!(scan(&sandbox, &url).verdict(), first.verdict());
    assert_eq!(server.take().len(), requests.len());

    assert!(scan(&sandbox, &format!("--thorough {url}")).report.reading.unwrap().thorough);
    assert!(sent(&server.take()) > 2_000_000);
}

#[test]
fn a_server_that_ignores_ranges_gets_a_download_and_a_word_on_why() {
    let sandbox = sandbox();
    let server = Server::start(sandbox.root(), |_| Answer::IgnoringRanges);
    for is_first in [true, false] {
        let outcome = scan(&sandbox, &format!("http://{}/demo-1.whl", server.address));
        assert_eq!(
            (outcome.troubles(), outcome.stderr.contains("ignores ranges")),
            (vec!["libcublas.so.12"], is_first)
        );
    }
}

#[test]
fn a_passing_failure_is_retried() {
    let sandbox = sandbox();
    let server = Server::start(sandbox.root(), |asked| match asked.number {
        0 => Answer::Only("429 Too Many Requests\r\nRetry-After: 0".to_owned()),
        2 => Answer::Only("503 Service Unavailable".to_owned()),
        4 => Answer::Dropping,
        _ => Answer::Properly,
    });
    assert_eq!(
        scan(&sandbox, &format!("http://{}/demo-1.whl", server.address)).troubles(),
        ["libcublas.so.12"]
    );
}

#[test]
fn a_lasting_failure_is_named_after_a_few_tries_and_gives_no_verdict() {
    fn only(head: &str) -> Answer {
        Answer::Only(head.to_owned())
    }
    let sandbox = sandbox();
    let failures = [
        (0, (|| only("401 Unauthorized")) as fn() -> Answer, "is refused by its server (401"),
        (0, || only("404 Not Found"), "is not on its server (404"),
        (
            1,
            || only("429 Too Many Requests\r\nRetry-After: 0"),
            "(429 Too Many Requests); try again",
        ),
        (0, || only("302 Found\r\nLocation: /demo-1.whl"), "redirects do not end"),
        (2, || Answer::Dropping, "dropped the connection"),
        (2, || Answer::Changed, "changed on its server"),
        (2, || Answer::Stalling, "has stalled"),
        (2, || Answer::Dripping { in_head: false }, "less than 1 kB a second"),
        (0, || Answer::Dripping { in_head: true }, "has stalled"),
    ];
    for (sound, fail, cause) in failures {
        let server = Server::start(sandbox.root(), move |it| {
            if it.number < sound { Answer::Properly } else { fail() }
        });
        let url = format!("http://me:s3cret@{}/demo-1.whl?token=s3cret", server.address);
        let text = sandbox
            .text(&format!("UV_HTTP_TIMEOUT=1 cudatrace scan --python env '{url}'; echo $?"));
        assert!(
            text.contains(cause) && text.contains("/demo-1.whl ") && !text.contains("s3cret"),
            "{text}"
        );
        assert!(
            text.lines().count() == 2 && text.ends_with("\n2\n") && server.take().len() <= 11,
            "{text}"
        );
    }
}

#[test]
fn credentials_reach_their_own_server_and_no_other_and_no_report() {
    let sandbox = sandbox();
    let mirror = Server::start(sandbox.root(), |_| Answer::Properly);
    let onwards = format!("302 Found\r\nLocation: http://{}/demo-1.whl", mirror.address);
    let index = Server::start(sandbox.root(), move |_| Answer::Only(onwards.clone()));
    let (plain, secret) =
        (format!("http://{}", index.address), format!("http://me:s3cret%21@{}", index.address));
    for (setting, url) in [
        (String::new(), &secret),
        (format!("export PIP_INDEX_URL={secret}/simple"), &plain),
        (
            format!(
                "export UV_INDEX=my-own={plain}/simple UV_INDEX_MY_OWN_USERNAME=me UV_INDEX_MY_OWN_PASSWORD='s3cret!'"
            ),
            &plain,
        ),
        (
            format!(
                "export PIP_CONFIG_FILE=pip.ini; echo '[global]\r\nextra-index-url =\r\n  {secret}/simple' > pip.ini"
            ),
            &plain,
        ),
    ] {
        let outcome = sandbox.report(&format!(
            "{setting}\ncudatrace scan --python env --driver 580 -v {url}/demo-1.whl"
        ));
        assert!(
            !format!("{outcome:?}").contains("s3cret") && outcome.troubles() == ["libcublas.so.12"]
        );
        assert_eq!(
            index.take()[0].authorization.as_deref(),
            Some("Basic bWU6czNjcmV0IQ=="),
            "{setting}"
        );
        assert!(mirror.take().iter().all(|asked| asked.authorization.is_none()));
    }
    sandbox.build("echo 'machine 127.0.0.1 login me password s3cret!' > .netrc");
    scan(&sandbox, &format!("{plain}/demo-1.whl"));
    assert!(index.take()[0].authorization.is_some());
}

/// Answers one SOCKS 5 client, and joins it to `target` whatever IPv4 address it asks for.
fn serve_socks(mut client: TcpStream, target: &str) -> io::Result<u64> {
    let mut greeting = [0; 2];
    client.read_exact(&mut greeting)?;
    client.read_exact(&mut vec![0; greeting[1].into()])?;
    client.write_all(&[5, 0])?;
    client.read_exact(&mut [0; 10])?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    let mut server = TcpStream::connect(target)?;
    let (mut from_client, mut to_server) = (client.try_clone()?, server.try_clone()?);
    std::thread::spawn(move || io::copy(&mut from_client, &mut to_server));
    io::copy(&mut server, &mut client)
}

#[test]
fn a_socks_proxy_is_used_and_a_dead_one_is_an_error() {
    let sandbox = sandbox();
    let target = Server::start(sandbox.root(), |_| Answer::Properly).address;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let target = target.clone();
            std::thread::spawn(move || serve_socks(client, &target));
        }
    });
    // Nothing listens there, so only the proxy leads to the wheel.
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let scan = format!("cudatrace scan --python env --driver 580 http://{closed}/demo-1.whl");
    for variable in ["PIP_PROXY", "ALL_PROXY"] {
        let outcome = sandbox.report(&format!("{variable}=socks5://{proxy} {scan}"));
        assert_eq!(outcome.troubles(), ["libcublas.so.12"]);
    }
    let text = sandbox.text(&format!("PIP_PROXY=socks5h://{closed} {scan}; echo $?"));
    assert!(text.contains("cannot be fetched") && text.ends_with("\n2\n"), "{text}");
}
