//! A quick, repeatable stand-in for the fuzzer: sound inputs, spoilt at random.

use fastrand::Rng;

use super::parsers::{ALL, compress, pack};
use crate::support::Sandbox;

const ROUNDS: usize = 600;

fn spoil(bytes: &mut Vec<u8>, random: &mut Rng) {
    for _ in 0..random.u8(1..6) {
        let (at, other) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
        match random.u8(..8) {
            0 => bytes.truncate(at + 1),
            1 => drop(bytes.splice(at..at, bytes[other..bytes.len().min(other + 40)].to_vec())),
            2 | 3 => bytes[at] = random.u8(..),
            _ => {
                let value = [0, 1, u64::MAX, random.u64(..), random.u64(..9000)][random.usize(..5)];
                bytes[at & !3..]
                    .iter_mut()
                    .zip(value.to_le_bytes())
                    .for_each(|(byte, new)| *byte = new);
            }
        }
    }
}

#[test]
fn every_parser_reads_its_seed_and_survives_its_spoiling() {
    let sandbox = Sandbox::with(". $FIXTURES/seeds.sh; seeds .");
    let headers = std::fs::read(sandbox.path("metadata/headers")).unwrap();
    let stream = compress(&headers, zlib_rs::DeflateConfig::default());
    let members = [
        ("a-1.dist-info/METADATA", &headers[..], Some(&stream[..])),
        ("a-1.data/scripts/a", b"a", None),
    ];
    pack(&mut std::fs::File::create(sandbox.path("zip/a.whl")).unwrap(), &members);
    if let Some(corpus) = std::env::var_os("FUZZ_CORPUS") {
        assert!(sandbox.command("cp").arg("-rT").arg(".").arg(corpus).status().unwrap().success());
    }
    for (name, check) in ALL {
        let files = sandbox.build(&format!("ls {name}/*"));
        let seeds: Vec<_> =
            files.lines().map(|file| std::fs::read(sandbox.path(file)).unwrap()).collect();
        assert!(seeds.iter().any(|seed| check(seed)), "{name} makes nothing of its seeds");
        let mut random = Rng::with_seed(1);
        for seed in seeds.iter().cycle().take(ROUNDS) {
            let mut bytes = seed.clone();
            spoil(&mut bytes, &mut random);
            check(&bytes);
        }
    }
}
