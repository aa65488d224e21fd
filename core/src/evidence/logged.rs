//! Makes a load that a log tells of again, in the loader model.

use std::ffi::OsStr;
use std::path::Path;

use super::source::open;
use crate::catalog;
use crate::host::{Environment, Machine};
use crate::loader::Loader;
use crate::model::{Basis, Fault, Request, Status, text_of};

/// The load that `quoted` tells of. The step that is about its library takes what the log says.
pub(super) fn reproduce(
    loader: Loader,
    shell: &Environment,
    machine: &Machine,
    quoted: &Request,
) -> Vec<Request> {
    let named_file = quoted.by.as_ref().or(quoted.path.as_ref()).filter(|path| path.is_absolute());
    // Which symbols a file lacks depends on what else was loaded, and the log does not say.
    if matches!(quoted.fault, Some(Fault::UndefinedSymbols { .. }))
        || quoted.status == Status::Broken && named_file.is_none()
    {
        return Vec::new();
    }
    let python = machine.pythons.first().and_then(|python| python.interpreter.as_deref());
    let program = python.unwrap_or(Path::new("/"));
    let file = match &quoted.by {
        None => only_user(loader, machine, quoted.file_name()).or(named_file.map(|it| &**it)),
        Some(_) => named_file.map(|it| &**it),
    };
    let mut requests =
        open(loader, program, shell, file.map_or(quoted.name.as_ref(), Path::as_os_str));
    let is_quoted = |request: &&mut Request| {
        request.file_name() == quoted.file_name()
            && (request.status == quoted.status || !request.failed())
    };
    if let Some(request) = requests.iter_mut().find(is_quoted) {
        if file.is_none() || request.by.is_none() {
            request.by.clone_from(&quoted.by);
        }
        request.name.clone_from(&quoted.name);
        request.evidence = Basis::Quoted;
        request.need = quoted.need.clone();
        request.lines.clone_from(&quoted.lines);
        request.error.clone_from(&quoted.error);
    }
    requests
}

/// The loader's message does not say who needs `name`. If only one installed package links against
/// it, that is who, and its own search path counts. NVIDIA's libraries link against each other, and
/// no load begins with them.
fn only_user<'a>(loader: Loader, machine: &'a Machine, name: &str) -> Option<&'a Path> {
    let links = |path: &&Path| {
        let binary = loader.files.binary(path);
        binary.is_ok_and(|it| it.elf.needed.iter().any(|needed| needed == OsStr::new(name)))
    };
    let mut users = machine.pythons.first()?.distributions.iter().filter_map(|package| {
        let paths = package.libraries.iter().map(|library| library.path.as_path());
        paths.filter(|path| !catalog::is_cuda(&text_of(path))).find(links)
    });
    let first = users.next()?;
    users.next().is_none().then_some(first)
}
