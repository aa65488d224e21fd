//! Follows the log while it is being written.

use cudatrace_event::{Entry, Log, Record};

#[derive(Default)]
pub(super) struct Reader {
    position: usize,
    /// Records that were half written when we passed them. Their writers may only be slow.
    unfinished: Vec<usize>,
}

impl Reader {
    /// Calls `take` for each record that is new since the last call.
    pub(super) fn read(&mut self, log: Log, mut take: impl FnMut(Record, &[u8])) {
        // With the end fixed first, a thread's late record is never seen after its next one.
        let end = log.end();
        let mut text = Vec::new();
        let mut visit = |position, unfinished: &mut Vec<usize>| {
            let (entry, next) = log.entry(position)?;
            match entry {
                Entry::Complete(record, bytes) => {
                    text.clear();
                    text.extend(bytes);
                    take(record, &text);
                }
                Entry::Unfinished => unfinished.push(position),
                Entry::Damaged => {}
            }
            Some(next)
        };
        for position in std::mem::take(&mut self.unfinished) {
            visit(position, &mut self.unfinished);
        }
        while self.position < end {
            self.position = visit(self.position, &mut self.unfinished).unwrap_or(usize::MAX);
        }
    }
}
