//! The processes that are being traced now. Each has the event log mapped, a forked child too.

use std::path::{Path, PathBuf};

use super::LOG_NAME;

/// Whether process `pid` has mapped the event log of this `inode`.
pub fn is_traced(pid: u32, inode: u64) -> bool {
    let (maps, inode) = (std::fs::read(format!("/proc/{pid}/maps")), inode.to_string());
    let maps = maps.unwrap_or_default();
    let mut lines = maps.split(|byte| *byte == b'\n').filter_map(|line| str::from_utf8(line).ok());
    lines.any(|line| line.contains(LOG_NAME) && line.split_whitespace().nth(4) == Some(&inode))
}

/// The program of each process that has mapped it, and was started after this one.
pub fn survivors(inode: u64) -> Vec<PathBuf> {
    let (own, entries) = (std::fs::read_link("/proc/self").ok(), std::fs::read_dir("/proc"));
    let since = start_time("/proc/self".as_ref());
    let program = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let is_ours = Some(entry.file_name().into()) != own
            && start_time(&entry.path()) >= since
            && is_traced(pid, inode);
        is_ours.then(|| entry.path().join("exe").read_link().ok())?
    };
    entries.into_iter().flatten().flatten().filter_map(program).collect()
}

fn start_time(process: &Path) -> Option<u64> {
    /// Its place among the fields that follow the process's name.
    const FIELD: usize = 19;
    let status = std::fs::read(process.join("stat")).ok()?;
    let fields = str::from_utf8(&status[memchr::memrchr(b')', &status)? + 1..]).ok()?;
    fields.split_whitespace().nth(FIELD)?.parse().ok()
}
