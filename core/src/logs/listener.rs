//! A log that is still being printed, by many threads at once and in pieces of any size.

use std::collections::HashMap;

use cudatrace_event::WriterId;

use super::lines::{self, Origin};
use super::{DriverLog, Log};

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
    /// The process whose stdout had the last line, unless that was on a stderr.
    pub last_stdout_of: Option<u32>,
    unfinished: HashMap<WriterId, Unfinished>,
}

#[derive(Default)]
struct Unfinished {
    text: Vec<u8>,
    /// Whether the line's start has been passed on.
    is_continued: bool,
}

impl Listener {
    /// Takes in the next bytes of the stream `writer`.
    pub fn take(&mut self, writer: WriterId, bytes: &[u8]) {
        let mut line = self.unfinished.remove(&writer).unwrap_or_default();
        let is_control = |byte: &&u8| matches!(**byte, 0..=6 | 14..=26 | 28..=31);
        if bytes.iter().filter(is_control).count() >= BINARY_BYTES {
            self.has_binary = true;
            return self.pass_on(writer, &mut line, false);
        }
        let mut start = 0;
        // A progress bar ends its lines with a carriage return.
        for end in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            line.text.extend(&bytes[start..end]);
            self.pass_on(writer, &mut line, false);
            start = end + 1;
        }
        line.text.extend(&bytes[start..]);
        if line.text.len() as u64 >= lines::PIECE {
            self.pass_on(writer, &mut line, true);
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
        for (writer, mut line) in std::mem::take(&mut self.unfinished) {
            self.pass_on(writer, &mut line, false);
        }
    }

    fn pass_on(&mut self, writer: WriterId, line: &mut Unfinished, is_cut: bool) {
        let is_continued = std::mem::replace(&mut line.is_continued, is_cut);
        if line.text.is_empty() || self.driver.take(&line.text) {
            return line.text.clear();
        }
        self.log.length += u64::from(!is_continued);
        self.last_stdout_of = writer.stdout_of();
        let place = (self.log.length, writer.stdout_of().map_or(Origin::Stderr, Origin::Stdout));
        lines::pass_on(&mut line.text, place, (is_continued, is_cut), &mut |it| {
            self.log.take(&it);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MESSAGE: &[u8] = b"RuntimeError: Torch not compiled with CUDA enabled\n";

    fn thread(number: u32) -> WriterId {
        WriterId::new(1, number, false)
    }

    #[test]
    fn source_code_in_a_traceback_is_no_message() {
        for line in [
            "    assert settings['gpu'], 'MESSAGE'",
            "            raise AssertionError(\"MESSAGE\")",
            ">           raise AssertionError(\"MESSAGE\")",
            "[rank3]:     logger.warning(f\"MESSAGE: {name}\")",
            "--> 284     raise AssertionError(\"MESSAGE\")",
            "│   284 │   │   raise AssertionError(\"MESSAGE\")   │",
            "                \"MESSAGE, so install another \"",
        ] {
            assert!(!is_heard(line), "{line}");
        }
        for line in [
            "E   AssertionError: MESSAGE",
            "    \"error\": \"MESSAGE\",",
            "        \"error\": \"MESSAGE\",",
            "  error(2): MESSAGE",
            "assert failed: MESSAGE",
            "Task ended with AssertionError('MESSAGE')",
        ] {
            assert!(is_heard(line), "{line}");
        }
    }

    fn is_heard(line: &str) -> bool {
        let mut listener = Listener::default();
        let line = line.replace("MESSAGE", "Torch not compiled with CUDA enabled") + "\n";
        listener.take(thread(1), line.as_bytes());
        listener.log.has("cpu-only-build")
    }

    #[test]
    fn the_streams_of_two_threads_do_not_mix() {
        let mut listener = Listener::default();
        for byte in MESSAGE.chunks(1) {
            listener.take(thread(1), byte);
            listener.take(thread(2), b"step\r");
        }
        assert!(listener.log.has("cpu-only-build"));
    }

    #[test]
    fn a_message_is_found_wherever_an_endless_line_is_cut() {
        let piece = usize::try_from(lines::PIECE).unwrap();
        for before in (piece - 100..piece + 100).step_by(7) {
            let text = [&vec![b' '; before], MESSAGE.trim_ascii(), &vec![b'.'; 3 * piece]].concat();
            let mut listener = Listener::default();
            text.chunks(112).for_each(|part| listener.take(thread(1), part));
            assert!(listener.log.has("cpu-only-build"), "{before}");
            assert!(listener.unfinished[&thread(1)].text.len() <= piece);
        }
    }
}
