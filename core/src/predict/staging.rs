//! Makes the files look as they will after an install.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::Subject;
use crate::binary::Architecture;
use crate::catalog;
use crate::files::{Files, Wheel, lexical};
use crate::host::{
    Distribution, Installed, LoaderSetup, Python, Requirement, TagMismatch, WheelSource, rank_tags,
};

/// A wheel that has been laid into an environment.
pub struct Staged {
    /// It, as the subject of a prediction.
    pub subject: Subject,
    /// Why an installer would not take its wheel.
    pub mismatch: Option<TagMismatch>,
}

/// An installed distribution that a requirement does not accept.
pub struct Conflict {
    /// The distribution that has the requirement.
    pub requirer: String,
    /// The requirement.
    pub requirement: Requirement,
    /// The version that is there.
    pub installed: String,
}

/// Lays `wheel`, whose binaries are `binaries`, into `python` in place of any other version.
pub fn lay_wheel(
    files: &mut Files,
    python: &mut Python,
    setup: &LoaderSetup,
    wheel: &Wheel,
    supply: &WheelSource,
    binaries: &[PathBuf],
) -> Option<Staged> {
    let site = python.sites.first()?.clone();
    let (name, _) = Distribution::name_of(&wheel.metadata)?;
    for old in python.distributions.extract_if(.., |it| it.name == name) {
        old.libraries.iter().for_each(|library| files.hide(&library.path));
    }
    let place = |path: &PathBuf| lexical(&site.join(path));
    wheel.members.iter().for_each(|(path, member)| files.lay_member(&place(path), member));

    let binaries = binaries.iter().map(place).collect_vec();
    let mut distribution = Distribution::read(files, &place(&wheel.metadata))?;
    let recorded = std::mem::take(&mut distribution.libraries);
    let installed = |path: &PathBuf| {
        let known = recorded.get(path).cloned();
        known.unwrap_or_else(|| Installed {
            path: path.clone(),
            hash: String::new(),
            size: files.size(path),
        })
    };
    distribution.libraries = binaries.iter().map(installed).collect();
    distribution.wheel = Some(supply.clone());
    distribution.read_requirements(files);
    python.distributions.push(distribution.clone());

    let text = files.text(distribution.metadata.join("WHEEL")).unwrap_or_default();
    let tags = text.lines().filter_map(|line| Some(line.strip_prefix("Tag:")?.trim()));
    let mismatch = rank_tags(tags, python, setup).and_then(Result::err);
    let foreign = match &mismatch {
        Some(TagMismatch::Platform(platform)) => Some(platform.clone()),
        _ => None,
    };
    let subject = Subject { distribution, binaries, is_named: true, foreign, coming: Vec::new() };
    Some(Staged { subject, mismatch })
}

/// Lays in the NVIDIA libraries that the requirements of `subject` will bring. What is installed
/// stays as it is, and is returned if a requirement does not accept it.
pub fn expect_requirements(
    files: &mut Files,
    python: &mut Python,
    cpu: Architecture,
    subject: &mut Subject,
    extras: &[String],
) -> Vec<Conflict> {
    let requirements = subject.distribution.requirements(python, extras);
    let (mut conflicts, site) = (Vec::new(), subject.distribution.site.clone());
    for requirement in &requirements {
        match python.distribution(&requirement.name) {
            Some(there)
                if !there.version.is_empty()
                    && (catalog::framework(&there.name).is_some()
                        || Subject::installed(there).is_nvidia())
                    && !requirement.admits(&there.version) =>
            {
                conflicts.push(Conflict {
                    requirer: subject.distribution.name.clone(),
                    requirement: requirement.clone(),
                    installed: there.version.clone(),
                });
            }
            Some(_) => {}
            None => subject.coming.push(requirement.name.clone()),
        }
    }
    // A wheel that is required by name has a version; one that comes with another does not.
    let wheels = requirements
        .iter()
        .flat_map(|it| it.nvidia_wheels().into_iter().map(move |wheel| (it, wheel)));
    for (requirement, (name, contents)) in wheels.sorted_by_key(|(it, (name, _))| it.name != *name)
    {
        if python.distribution(name).is_some() {
            continue;
        }
        let paths = contents
            .sonames
            .iter()
            .map(|soname| site.join(contents.folder).join(soname))
            .collect_vec();
        paths.iter().for_each(|path| files.lay_expected(path, cpu));
        python.distributions.push(Distribution {
            name: name.to_owned(),
            version: if requirement.name == name {
                requirement.pinned().unwrap_or_default()
            } else {
                String::new()
            },
            site: site.clone(),
            libraries: paths
                .into_iter()
                .map(|path| Installed { path, hash: String::new(), size: None })
                .collect(),
            ..Distribution::default()
        });
    }
    conflicts
}

/// Lays in glibc where the files have no C library at all, as one layer of an image does not.
pub fn assume_c_library(files: &mut Files, setup: &LoaderSetup) {
    let folders = &setup.default_folders;
    if files.exists(&setup.interpreter) || !files.glob("/lib", "ld-musl*").is_empty() {
        return;
    }
    for name in ["libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"] {
        if folders.iter().all(|folder| !files.exists(folder.join(name))) {
            files.lay_expected(&folders[0].join(name), setup.architecture);
        }
    }
}

/// Lays in a working driver, as a container runtime or a compute node would.
pub fn assume_driver(files: &mut Files, setup: &LoaderSetup) {
    for name in [
        "libcuda.so.1",
        "libcuda.so",
        "libnvidia-ml.so.1",
        "libnvidia-ptxjitcompiler.so.1",
        "libnvcuvid.so.1",
        "libnvidia-encode.so.1",
    ] {
        // An image often has empty files where its runtime will mount the driver.
        let cached = setup
            .cache
            .find(name.as_ref(), &setup.subfolders)
            .filter(|it| !crate::host::is_stub(it) && !crate::host::is_compat(it));
        files.lay_expected(
            &cached.map_or_else(|| setup.default_folders[0].join(name), Path::to_owned),
            setup.architecture,
        );
    }
}
