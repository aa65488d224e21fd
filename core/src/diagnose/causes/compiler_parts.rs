//! What compiling GPU code needs, and no trace of the loader shows.

use super::Cause;
use crate::catalog;
use crate::compat;
use crate::diagnose::{Diagnosis, Remedy};
use crate::evidence::Evidence;
use crate::host::Compilers;
use crate::model::{Code, Request, Rule, Severity, Status};

pub(super) const CAUSE: Cause = Cause { of_evidence: |evidence, _| find(evidence), ..Cause::NONE };

fn find<'a>(evidence: &'a Evidence<'a>) -> Vec<Diagnosis<'a>> {
    let Some(compilers) = &evidence.machine.compilers else { return Vec::new() };
    let mut found = Vec::new();
    if evidence.is_about_machine() {
        found.extend(gcc_too_new(compilers));
        found.extend(toolkit_too_new(evidence, compilers));
        found.extend(triton(evidence, compilers));
    }
    found.extend(no_libdevice(evidence, compilers));
    found
}

fn warning(code: Code, summary: String, cause: String, remedy: Remedy<'_>) -> Diagnosis<'_> {
    Diagnosis::new(code, Severity::Warning, summary, cause).with([remedy])
}

fn gcc_too_new<'a>(compilers: &Compilers) -> Option<Diagnosis<'a>> {
    let (toolkit, (path, version)) = (compilers.active()?, compilers.gcc.as_ref()?);
    let (newest, gcc) = (toolkit.newest_gcc()?, version.as_ref()?.major());
    let summary = format!("gcc {gcc} is too new for this nvcc");
    let cause = format!(
        "the toolkit in {} accepts gcc up to {newest}, and would use {}. That stops a build, \
         and not a package that is built already",
        toolkit.root.display(),
        path.display()
    );
    (!compat::nvcc_accepts(newest, gcc))
        .then(|| warning(Code::CompilerParts, summary, cause, Remedy::OlderGcc(newest)))
}

fn toolkit_too_new<'a>(evidence: &Evidence, compilers: &Compilers) -> Option<Diagnosis<'a>> {
    let (cuda, driver) = (compilers.active()?.cuda?, evidence.driver()?);
    if driver.runs(cuda) {
        return None;
    }
    let floor = catalog::driver_floor(cuda)?;
    let summary = format!("{driver} cannot run what this nvcc builds");
    let cause = format!("the toolkit is CUDA {cuda}, which needs driver {floor} or later");
    Some(warning(Code::DriverTooOld, summary, cause, Remedy::NewerDriver(cuda)))
}

fn no_libdevice<'a>(evidence: &'a Evidence<'a>, compilers: &Compilers) -> Option<Diagnosis<'a>> {
    let build = evidence.builds.iter().find(|build| build.needs_libdevice && build.uses_cuda)?;
    let has_libdevice = compilers.libdevices.iter().any(|(_, is_searched)| *is_searched);
    let cause = match (has_libdevice, compilers.libdevices.first()) {
        (true, _) if compilers.ptxas.is_some() => return None,
        (true, _) => {
            "XLA needs ptxas for that, which is not on PATH, in a wheel or in a toolkit".to_owned()
        }
        (false, Some((path, _))) => format!(
            "XLA reads nvvm/libdevice/libdevice.10.bc under a CUDA folder, and does not look at {}",
            path.display()
        ),
        (false, None) => {
            "XLA needs nvvm/libdevice/libdevice.10.bc for that, which is not installed".to_owned()
        }
    };
    Some(
        warning(
            Code::CompilerParts,
            format!("{} will fail when it compiles a kernel", build.title),
            cause,
            Remedy::Libdevice(build),
        )
        .about(if has_libdevice { "ptxas" } else { "libdevice" }),
    )
}

/// Triton finds the driver by ways of its own, which can fail where the loader's do not.
fn triton<'a>(evidence: &'a Evidence<'a>, compilers: &Compilers) -> Option<Diagnosis<'a>> {
    let plain = |name: &str| {
        evidence.requests.iter().find(|it: &&Request| it.name == name && it.by.is_none())
    };
    let (triton, driver) =
        (compilers.triton?, plain("libcuda.so.1").filter(|it| it.status == Status::Ok)?);
    if evidence.machine.is_assumed {
        return None;
    }
    let path = driver.path.as_ref()?;
    if triton.reads_only_cache
        && driver.rule == Some(Rule::LdLibraryPath)
        && !evidence.machine.stale_cache.has_driver
    {
        let cause = format!(
            "this release looks only at what `ldconfig -p` lists, and {path} is not in the \
             loader's cache"
        );
        let remedy = Remedy::Ldconfig(Some(path.folder()));
        return Some(warning(
            Code::StaleLoaderCache,
            "Triton will not find the driver".to_owned(),
            cause,
            remedy,
        ));
    }
    let is_linkable = driver.winner()?.is_named("libcuda.so")
        || plain("libcuda.so")?.status == Status::Ok
        || compilers.has_linker_name;
    let cause = format!(
        "it links with -lcuda, which takes libcuda.so, and {} has only libcuda.so.1",
        path.folder()
    );
    let summary = "Triton, and so torch.compile, will fail to link".to_owned();
    (triton.links_plain_name && !is_linkable)
        .then(|| warning(Code::UnversionedName, summary, cause, Remedy::LinkerName(path.clone())))
}
