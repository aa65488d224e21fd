//! Files that do not exist yet, laid over those that do.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Files, Node};

#[derive(Clone, Default)]
pub(super) struct Layer(Arc<BTreeMap<PathBuf, Node>>);

impl Layer {
    pub(super) fn node(&self, path: &Path) -> Option<Node> {
        self.0.get(path).cloned()
    }

    pub(super) fn names_in(&self, folder: &Path) -> impl Iterator<Item = OsString> {
        let below = self.0.range(folder.to_owned()..).map(|(path, _)| path);
        let below = below.take_while(move |path| path.starts_with(folder));
        let children = below.filter(move |path| path.parent() == Some(folder));
        children.filter_map(|path| path.file_name().map(ToOwned::to_owned))
    }
}

impl Files {
    /// Lays a symbolic link over this view.
    pub fn lay_link(&mut self, path: &Path, target: &Path) {
        self.lay(path, Node::Link(target.to_owned()));
    }

    fn lay(&mut self, path: &Path, node: Node) {
        // The part of the path that exists may go through links.
        let existing = path.ancestors().skip(1).find_map(|it| Some((self.canonical(it)?, it)));
        let Some((base, existing)) = existing else { return };
        let path = base.join(path.strip_prefix(existing).unwrap_or(path));
        let nodes = Arc::make_mut(&mut self.overlay.0);
        for folder in path.ancestors().skip(1).take_while(|folder| *folder != base) {
            nodes.insert(folder.to_owned(), Node::Folder);
        }
        nodes.insert(path, node);
    }
}
