//! A log that is still being printed, by many threads at once and in pieces of any size.

use std::collections::HashMap;

use super::{DriverLog, Log, lines};

/// The most lines that may be unfinished at one time.
const MAX_WRITERS: usize = 256;
/// Text has a stray control character at most. One random byte in ten is one.
const BINARY_BYTES: usize = 4;

/// What has been heard so far.
#[derive(Default)]
pub struct Listener {
    /// The program's own words.
    pub log: Log,
    /// The driver's.
    pub driver: DriverLog,
    /// Whether some of it was not text, and was skipped.
    pub has_binary: bool,
    unfinished: HashMap<u64, Unfinished>,
}

#[derive(Default)]
struct Unfinished {
    text: Vec<u8>,
    /// Whether the line's start has been passed on.
    is_continued: bool,
}

impl Listener {
    /// Takes in the next bytes of the stream `writer`.
    pub fn take(&mut self, writer: u64, bytes: &[u8]) {
        let mut line = self.unfinished.remove(&writer).unwrap_or_default();
        let is_control = |byte: &&u8| matches!(**byte, 0..=6 | 14..=26 | 28..=31);
        if bytes.iter().filter(is_control).count() >= BINARY_BYTES {
            self.has_binary = true;
            return self.pass_on(&mut line, false);
        }
        let mut start = 0;
        // A progress bar ends its lines with a carriage return.
        for end in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            line.text.extend(&bytes[start..end]);
            self.pass_on(&mut line, false);
            start = end + 1;
        }
        line.text.extend(&bytes[start..]);
        if line.text.len() as u64 >= lines::PIECE {
            self.pass_on(&mut line, true);
        }
        if !line.text.is_empty() {
            if self.unfinished.len() == MAX_WRITERS {
                self.end_lines();
            }
            self.unfinished.insert(writer, line);
        }
    }

    /// Takes each unfinished line as whole.
    pub fn end_lines(&mut self) {
        for mut line in std::mem::take(&mut self.unfinished).into_values() {
            self.pass_on(&mut line, false);
        }
    }

    fn pass_on(&mut self, line: &mut Unfinished, is_cut: bool) {
        let is_continued = std::mem::replace(&mut line.is_continued, is_cut);
        if line.text.is_empty() || self.driver.take(&line.text) {
            return line.text.clear();
        }
        self.log.length += u64::from(!is_continued);
        let number = self.log.length;
        lines::pass_on(&mut line.text, number, (is_continued, is_cut), &mut |it| {
            self.log.take(&it);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MESSAGE: &[u8] = b"RuntimeError: Torch not compiled with CUDA enabled\n";

    #[test]
    fn the_streams_of_two_threads_do_not_mix() {
        let mut listener = Listener::default();
        for byte in MESSAGE.chunks(1) {
            listener.take(1, byte);
            listener.take(2, b"step\r");
        }
        assert!(listener.log.has("cpu-only-build"));
    }

    #[test]
    fn a_message_is_found_wherever_an_endless_line_is_cut() {
        let piece = usize::try_from(lines::PIECE).unwrap();
        for before in (piece - 100..piece + 100).step_by(7) {
            let text = [&vec![b' '; before], MESSAGE.trim_ascii(), &vec![b'.'; 3 * piece]].concat();
            let mut listener = Listener::default();
            text.chunks(112).for_each(|part| listener.take(1, part));
            assert!(listener.log.has("cpu-only-build"), "{before}");
            assert!(listener.unfinished[&1].text.len() <= piece);
        }
    }
}
