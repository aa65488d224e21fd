//! Files that do not exist yet, laid over those that do.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{FileId, Files, Member, Node, Origin};
use crate::binary::Architecture;

#[derive(Clone, Default)]
pub(super) struct Layer(Arc<Entries>);

#[derive(Clone, Default)]
struct Entries {
    /// `None` hides what is underneath.
    nodes: HashMap<OsString, Option<Node>>,
    names: HashMap<OsString, BTreeSet<OsString>>,
}

impl Layer {
    pub(super) fn node(&self, path: &Path) -> Option<Result<Node, ErrorKind>> {
        Some(self.0.nodes.get(path.as_os_str())?.clone().ok_or(ErrorKind::NotFound))
    }

    pub(super) fn hides(&self, path: &Path) -> bool {
        matches!(self.0.nodes.get(path.as_os_str()), Some(None))
    }

    pub(super) fn names_in(&self, folder: &Path) -> impl Iterator<Item = OsString> {
        self.0.names.get(folder.as_os_str()).into_iter().flatten().cloned()
    }
}

/// No device has this number, so these files are none of the real ones.
const NO_DEVICE: u64 = u64::MAX;

impl Files {
    /// Lays a symbolic link over this view.
    pub fn lay_link(&mut self, path: &Path, target: &Path) {
        self.lay(path, Some(Node::Link(target.to_owned())));
    }

    /// Lays a file of a wheel over this view.
    pub fn lay_member(&mut self, path: &Path, member: &Arc<Member>) {
        // A member is the same file in every view that has it.
        let id = FileId(NO_DEVICE, Arc::as_ptr(member) as u64);
        self.lay(
            path,
            Some(Node::File { id, mode: 0o755, origin: Origin::Wheel(Arc::clone(member)) }),
        );
    }

    /// Lays a library that will be there, of which only the name is known.
    pub fn lay_expected(&mut self, path: &Path, architecture: Architecture) {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = FileId(NO_DEVICE - 1, NEXT.fetch_add(1, Ordering::Relaxed));
        self.lay(
            path,
            Some(Node::File { id, mode: 0o755, origin: Origin::Expected(architecture) }),
        );
    }

    /// Takes a file or a folder out of this view.
    pub fn hide(&mut self, path: &Path) {
        self.lay(path, None);
    }

    fn lay(&mut self, path: &Path, node: Option<Node>) {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return };
        if !self.is_folder(folder) {
            self.lay(folder, Some(Node::Folder));
        }
        // The part of the path that exists may go through links.
        let Some(folder) = self.canonical(folder) else { return };
        let entries = Arc::make_mut(&mut self.overlay.0);
        entries.nodes.insert(folder.join(name).into(), node);
        entries.names.entry(folder.into()).or_default().insert(name.into());
    }
}
