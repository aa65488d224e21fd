//! Whether the files that a load found fit each other.

use itertools::Itertools;

use super::{Load, ObjectId, Process, Step};
use crate::binary::Import;
use crate::catalog;
use crate::model::{Fault, Via, text_of};

impl Process<'_> {
    /// Checks symbol versions and then, if every library was found, the symbols of each new object
    /// that `checks` accepts. A fault is laid on the library that should have provided the symbol.
    pub fn bind(&self, load: &mut Load, checks: impl Fn(ObjectId) -> bool) {
        load.steps.iter_mut().for_each(|step| self.check_versions(step));
        if !load.failed() {
            for user in (load.first.0..self.objects.len()).map(ObjectId).filter(|id| checks(*id)) {
                let undefined = self.undefined(load, user);
                blame(load, user, undefined);
            }
        }
        load.blame_root();
    }

    fn check_versions(&self, step: &mut Step) {
        let binary = |id: ObjectId| self.objects[id.0].binary.as_ref();
        let both = binary(step.by).zip(step.object.and_then(binary));
        let Some((user, provider)) = both.filter(|_| step.via == Via::Needed) else { return };
        let needs = user.elf.version_needs.iter().filter(|it| !it.weak && step.name == *it.library);
        let lacking = needs.filter(|need| !provider.elf.has_version(&need.version));
        let versions = lacking.map(|need| need.version.clone()).collect_vec();
        if !versions.is_empty() {
            step.blame(Fault::LacksVersions { versions });
        }
    }

    /// The symbols of `user` that nothing in its scope defines.
    fn undefined(&self, load: &Load, user: ObjectId) -> Vec<Import> {
        let Some(binary) = &self.objects[user.0].binary else { return Vec::new() };
        // The order does not change the answer, and the nearest libraries settle most symbols.
        let local = load.root().map(|root| self.closure(root)).unwrap_or_default();
        let global =
            (0..self.objects.len()).map(ObjectId).filter(|id| self.objects[id.0].is_global);
        let scope = self.closure(user).into_iter().skip(1).chain(global).chain(local).unique();
        let mut undefined = binary.imports().to_vec();
        for id in scope {
            // A file that we cannot read may define anything.
            undefined = self.objects[id.0]
                .binary
                .as_ref()
                .map_or_else(Vec::new, |it| it.lacking(&undefined));
        }
        undefined
    }
}

fn blame(load: &mut Load, user: ObjectId, undefined: Vec<Import>) {
    let provider = |import: &Import| {
        let component = catalog::component_of_symbol(&import.name);
        load.steps.iter().position(|step| {
            let is_provider = match &import.library {
                Some(library) => step.name == **library,
                None => catalog::identify(&text_of(&step.name))
                    .is_some_and(|it| Some(it.component) == component),
            };
            step.by == user && step.via == Via::Needed && is_provider
        })
    };
    for (provider, imports) in undefined.into_iter().into_group_map_by(provider) {
        let symbols = imports.into_iter().map(|import| import.name).collect();
        if let Some(index) = provider {
            load.steps[index].blame(Fault::LacksSymbols { symbols });
        } else if let Some(own) = load.steps.iter_mut().find(|step| step.object == Some(user)) {
            own.blame(Fault::UndefinedSymbols { symbols });
        }
    }
}
