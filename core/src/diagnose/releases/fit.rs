//! Whether several terms fit together and, if not, the nearest set that does.

use itertools::Itertools;

use super::{Term, describe, title};
use crate::catalog::{self, CudnnRelease, KnownBuild, ToolkitRelease};
use crate::model::{
    Code, ComputeCapability, CudaVersion, DriverVersion, Fact, Finding, Fix, Severity, Version,
};

const MAX_SUGGESTIONS: usize = 3;

/// One exact thing that a term may mean.
#[derive(Clone, Copy)]
enum Choice<'a> {
    Build(&'static KnownBuild),
    Toolkit(&'static ToolkitRelease),
    Cudnn(&'static CudnnRelease),
    Driver(&'a DriverVersion),
    Gcc(u32),
    Gpu(ComputeCapability),
}

/// Why two do not fit.
type Clash = (Code, String);

/// What `term` may mean, the likeliest first.
fn choices(term: &Term) -> Vec<Choice<'_>> {
    match term {
        Term::Driver(driver) => vec![Choice::Driver(driver)],
        Term::Gcc(major) => vec![Choice::Gcc(*major)],
        Term::Gpu(gpu) => vec![Choice::Gpu(*gpu)],
        Term::Framework(..) => term
            .builds()
            .into_iter()
            .sorted_by_key(|it| (&it.last, it.plain))
            .rev()
            .map(Choice::Build)
            .collect(),
        _ => term
            .toolkits()
            .into_iter()
            .map(Choice::Toolkit)
            .chain(term.cudnns().into_iter().map(Choice::Cudnn))
            .rev()
            .collect(),
    }
}

pub(super) fn cudnn_has(release: &CudnnRelease, cuda: CudaVersion) -> bool {
    release.cuda.iter().any(|it| {
        it.major() == cuda.major && it.numbers().get(1).is_none_or(|minor| *minor == cuda.minor)
    })
}

/// Whether `build` works with the libraries of `cuda`. Up to 11.0, each minor has names of its own.
fn takes(build: &KnownBuild, cuda: CudaVersion) -> bool {
    let (own, newest) = (CudaVersion::from(&build.cuda), build.newest.as_ref());
    match newest {
        Some(newest) if newest.numbers().len() > 1 => (own..=newest.into()).contains(&cuda),
        Some(_) => own.major == cuda.major && own <= cuda,
        None if build.cuda.numbers().len() == 1 => own.major == cuda.major,
        None if own <= (CudaVersion { major: 11, minor: 0 }) => own == cuda,
        None => own.major == cuda.major && (cuda.major, cuda.minor) != (11, 0),
    }
}

/// The toolkits that `build` may have been made with.
fn toolkits(build: &KnownBuild) -> impl Iterator<Item = &'static ToolkitRelease> {
    let is_exact = build.newest.is_none() && build.cuda.numbers().len() > 1;
    catalog::toolkit_releases().iter().filter(move |it| {
        if is_exact { it.cuda == (&build.cuda).into() } else { takes(build, it.cuda) }
    })
}

fn compiles_for(toolkit: &ToolkitRelease, gpu: ComputeCapability) -> bool {
    toolkit.architectures.iter().any(|it| it.major == gpu.major && *it <= gpu)
}

fn clash(one: Choice, other: Choice) -> Option<Clash> {
    use Choice::{Build, Cudnn, Driver, Gcc, Gpu, Toolkit};
    let too_old = |user: String, cuda: CudaVersion, driver: &DriverVersion| {
        let floor = catalog::driver_floor(cuda).filter(|floor| driver.is_before(floor))?;
        Some((Code::DriverTooOld, format!("{user} needs driver {floor} or later")))
    };
    let span = |gpu| {
        catalog::architecture(gpu)
            .map(|it| format!(", which needs {}", it.toolkits()))
            .unwrap_or_default()
    };
    match (one, other) {
        (Toolkit(it), Driver(driver)) => too_old(format!("CUDA {}", it.cuda), it.cuda, driver),
        (Build(it), Driver(driver)) => too_old(format!("{}, which is for CUDA {},", title(it), it.cuda), (&it.cuda).into(), driver),
        (Gpu(gpu), Driver(driver)) => {
            let row = catalog::architecture(gpu)?;
            let first = row.first.filter(|it| it.major >= 7).and_then(catalog::first_driver).filter(|first| driver.branch() < *first);
            let last = row.driver.filter(|last| driver.branch() > *last);
            (first.map(|it| (Code::DriverTooOld, format!("{gpu} needs driver {it} or later"))))
                .or(last.map(|it| (Code::GpuArchUnsupported, format!("the last driver branch for {gpu} is {it}"))))
        }
        (Toolkit(it), Gpu(gpu)) => (!compiles_for(it, gpu)).then(|| (Code::GpuArchUnsupported, format!("CUDA {} does not compile for {gpu}{}", it.cuda, span(gpu)))),
        (Build(it), Gpu(gpu)) => {
            let runs = if it.sass.is_empty() { toolkits(it).any(|it| compiles_for(it, gpu)) } else { it.has_machine_code(gpu) || it.ptx.is_some_and(|ptx| ptx <= gpu && it.cuda.major() >= 11) };
            (!runs).then(|| (Code::GpuArchUnsupported, format!("{}, which is for CUDA {}, has no code for {gpu}{}", title(it), it.cuda, span(gpu))))
        }
        (Cudnn(it), Gpu(gpu)) => (gpu < it.lowest).then(|| (Code::GpuArchUnsupported, format!("cuDNN {} needs {} or later", it.first, it.lowest))),
        (Toolkit(it), Gcc(gcc)) => (gcc > it.gcc.major()).then(|| (Code::CompilerParts, format!("CUDA {} accepts gcc up to {}", it.cuda, it.gcc))),
        (Toolkit(it), Toolkit(other)) => (it.cuda != other.cuda).then(|| (Code::OtherVersion, "no one release of CUDA is both".to_owned())),
        (Cudnn(it), Toolkit(toolkit)) => (!cudnn_has(it, toolkit.cuda)).then(|| (Code::OtherVersion, format!("that cuDNN has no build for CUDA {}", toolkit.cuda))),
        (Build(it), Toolkit(toolkit)) => (!takes(it, toolkit.cuda)).then(|| {
            (Code::OtherVersion, format!("{} needs the libraries of CUDA {}, from its own wheels or from a toolkit beside {}", title(it), it.cuda, toolkit.cuda))
        }),
        // From CUDA 12 both get cuDNN from one wheel, of which an environment has one version.
(Build(it), Build(other)) if it.cuda.major() == other.cuda.major() && it.cuda.major() >= 12 => {
    let (ours, theirs) = (it.cudnn.as_ref()?.major(), other.cudnn.as_ref()?.major());
    let text = format!("{} needs cuDNN {ours} and {} needs {theirs}, and pip installs only one in an environment", title(it), title(other));
    (ours != theirs).then_some((Code::OtherVersion, text))
}
(Build(it), Cudnn(release)) => {
            let wanted = it.cudnn.as_ref()?;
            let fits = wanted.major() == release.last.major() && wanted.minor() <= release.last.minor();
            (!fits).then(|| (Code::OtherVersion, format!("{} needs cuDNN {wanted}, or a later {}", title(it), wanted.major())))
        }
        _ => None,
    }
}

fn clashes(one: Choice, other: Choice) -> Option<Clash> {
    clash(one, other).or_else(|| clash(other, one))
}

/// Whether `build` fits some meaning of `term`.
pub(super) fn suits(build: &'static KnownBuild, term: &Term) -> bool {
    choices(term).into_iter().any(|choice| clashes(Choice::Build(build), choice).is_none())
}

/// Whether `build` is for the release of the library `term`.
pub(super) fn uses(build: &'static KnownBuild, term: &Term) -> bool {
    (term.cudnn().is_none() || build.cudnn.is_some()) && suits(build, term)
}

/// The meanings of `terms` that clash least, with those clashes.
fn best(terms: &[Term]) -> (Vec<Choice<'_>>, Vec<Clash>) {
    let mut paths = vec![(Vec::<Choice>::new(), Vec::new())];
    for options in
        terms.iter().filter(|term| term.is_known()).map(choices).filter(|it| !it.is_empty())
    {
        let longer = paths.iter().cartesian_product(&options).map(|((chosen, found), next)| {
            let new = chosen.iter().filter_map(|it| clashes(*it, *next));
            ([&chosen[..], &[*next]].concat(), found.iter().cloned().chain(new).collect_vec())
        });
        // No framework has this many builds, so only a question with a dozen terms loses any.
        paths = longer.sorted_by_key(|(_, found)| found.len()).take(400).collect();
    }
    paths.swap_remove(0)
}

/// Other values for `term`, the nearest first. A GPU is the one thing that stays.
fn neighbours(term: &Term) -> Vec<Term> {
    let version = |text: String| text.parse::<Version>().ok();
    let (all, at): (Vec<Term>, _) = match term {
        Term::Framework(name, Some(own)) => {
            let all = Term::Framework(name, None)
                .builds()
                .into_iter()
                .map(|it| it.last.clone())
                .sorted()
                .dedup()
                .collect_vec();
            let at = all.partition_point(|it| it < own);
            (all.into_iter().map(|it| Term::Framework(name, Some(it))).collect(), at)
        }
        Term::Cuda(own) => {
            let all = catalog::toolkit_releases();
            (
                all.iter().filter_map(|it| version(it.cuda.to_string())).map(Term::Cuda).collect(),
                all.partition_point(|it| it.cuda < own.into()),
            )
        }
        Term::Cudnn(own) => {
            let all = catalog::cudnn_releases();
            (
                all.iter().map(|it| Term::Cudnn(it.last.clone())).collect(),
                all.partition_point(|it| it.last < *own),
            )
        }
        Term::Driver(own) => {
            let all = catalog::toolkit_updates()
                .iter()
                .filter_map(|it| it.linux.clone())
                .sorted()
                .dedup()
                .collect_vec();
            let at = all.partition_point(|it| it < own);
            (all.into_iter().map(Term::Driver).collect(), at)
        }
        Term::Gcc(own) => ((4..=*own.min(&99)).rev().map(Term::Gcc).collect(), 0),
        Term::Framework(_, None) | Term::Library(_) | Term::Gpu(_) => return Vec::new(),
    };
    all.into_iter()
        .enumerate()
        .sorted_by_key(|(index, _)| index.abs_diff(at))
        .map(|(_, it)| it)
        .collect()
}

/// The nearest sets that fit: for each term, one that changes only it, or else one that changes two.
fn nearest(terms: &[Term]) -> Vec<Vec<Term>> {
    let change = |which: Vec<usize>| {
        let options = which
            .iter()
            .map(|at| neighbours(&terms[*at]).into_iter().enumerate().collect_vec())
            .multi_cartesian_product();
        let nearest_first = options
            .sorted_by_key(|values| values.iter().map(|(distance, _)| distance).sum::<usize>());
        let sets = nearest_first.map(|values| {
            let mut set = terms.to_vec();
            which.iter().zip(values).for_each(|(at, (_, value))| set[*at] = value);
            set
        });
        sets.into_iter().find(|set| best(set).1.is_empty())
    };
    let by_count = (1..=2).map(|count| {
        (0..terms.len()).combinations(count).filter_map(change).take(MAX_SUGGESTIONS).collect_vec()
    });
    by_count.into_iter().find(|sets| !sets.is_empty()).unwrap_or_default()
}

/// The builds among `terms` that fit best, and a finding for each clash.
pub fn judge(terms: &[Term]) -> (Vec<Fact>, Vec<Finding>) {
    let (chosen, found) = best(terms);
    let builds = chosen
        .iter()
        .filter_map(|it| if let Choice::Build(build) = it { Some(*build) } else { None });
    let mut facts = builds.clone().map(describe::build).collect_vec();
    if facts.len() > 1 {
        facts.push(Fact::doubt(
            "pins",
            "each may pin NVIDIA's wheels more exactly; `cudatrace scan` resolves them together",
        ));
    }
    let toolkits = chosen
        .iter()
        .filter_map(|it| if let Choice::Toolkit(it) = it { Some(it.cuda) } else { None });
    let cuda = toolkits.chain(builds.clone().map(|it| (&it.cuda).into())).max();
    for choice in chosen.iter().filter(|_| found.is_empty()) {
        facts.extend(match choice {
            Choice::Driver(driver) => catalog::cuda_of_driver(driver).zip(cuda).filter(|(ceiling, cuda)| ceiling < cuda).map(|(ceiling, cuda)| {
                Fact::new("driver", format!("it supports CUDA {ceiling} in full, and {cuda} by minor-version compatibility, without newer calls and newer PTX"))
            }),
            Choice::Gpu(gpu) => builds.clone().find(|it| !it.has_machine_code(*gpu)).map(|it| match it.sass.is_empty() {
                true => Fact::doubt("GPU", format!("the CUDA of {} supports {gpu}; its own code is unconfirmed, and `cudatrace scan` reads it", title(it))),
                false => Fact::doubt("GPU", format!("{} has only PTX for {gpu}, which the driver must compile", title(it))),
            }),
            _ => None,
        });
    }
    facts.extend(
        terms
            .iter()
            .filter(|term| !term.is_known())
            .flat_map(describe::describe)
            .filter(|fact| fact.topic == "unknown"),
    );
    let mut findings = found
        .into_iter()
        .unique()
        .map(|(code, text)| Finding::new(code, Severity::Error, "these do not fit together", text))
        .collect_vec();
    if let Some(first) = findings.first_mut() {
        let suggest = |set: Vec<Term>| {
            let builds = best(&set)
                .0
                .into_iter()
                .filter_map(|it| if let Choice::Build(it) = it { Some(title(it)) } else { None })
                .join(", ");
            Fix::advice(format!(
                "The nearest set that fits is {}{}",
                set.iter().join(" "),
                if builds.is_empty() { builds } else { format!(", with {builds}") }
            ))
        };
        first.fixes = nearest(terms).into_iter().map(suggest).collect();
    }
    (facts, findings)
}
