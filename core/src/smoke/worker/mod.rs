//! The child that talks to the driver.

mod bandwidth;
mod device;
mod driver;
mod gpu;
mod kernels;
mod libraries;
mod processes;

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use self::driver::Driver;
use self::gpu::Context;
use super::protocol::{Failure, Libraries, Message, Step, Task, WorkerRequest};
use crate::model::{CheckKind, CheckResult, CudaVersion};

/// The oldest driver whose functions cudarc can rely on.
const OLDEST: CudaVersion = CudaVersion { major: 11, minor: 4 };

type Result<T> = std::result::Result<T, Failure>;

/// What a check that passed has to tell.
struct Passed {
    detail: String,
    facts: Vec<(String, String)>,
}

impl From<String> for Passed {
    fn from(detail: String) -> Self {
        Self { detail, facts: Vec::new() }
    }
}

struct Reporter<'a>(&'a mut dyn Write);

impl Reporter<'_> {
    fn send(&mut self, message: &Message) {
        // If the parent is gone there is nobody to tell.
        let _ = serde_json::to_string(message).map(|line| writeln!(self.0, "{line}"));
    }

    /// Runs one check, and gives what it made if it passed.
    fn check<T>(
        &mut self,
        step: &Step,
        work: impl FnOnce(&mut Self) -> Result<(T, Passed)>,
    ) -> Option<T> {
        self.send(&Message::Begin(step.clone()));
        // cudarc panics when the driver lacks a function.
        let result = catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().cloned().unwrap_or_default();
            let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let function = words.find(|word| {
                word.strip_prefix("cu").is_some_and(|it| it.starts_with(char::is_uppercase))
            });
            Err(function.map_or(Failure::Died(format!("stopped: {text}")), |name| {
                Failure::NoFunction(name.to_owned())
            }))
        });
        match result {
            Ok((value, Passed { detail, facts })) => {
                self.send(&Message::End(
                    crate::model::Check { facts, ..step.check(CheckResult::Passed, detail) },
                    None,
                ));
                Some(value)
            }
            Err(failure) => {
                self.send(&Message::End(
                    step.check(CheckResult::Failed, failure.to_string()),
                    Some(failure),
                ));
                None
            }
        }
    }

    fn skip(&mut self, step: &Step, reason: &str) {
        self.send(&Message::Begin(step.clone()));
        self.send(&Message::End(step.check(CheckResult::NotRun, reason), None));
    }
}

/// Carries out `order`, which the parent wrote, and tells it all through `parent`.
pub fn serve(order: &str, parent: &mut dyn Write) {
    std::panic::set_hook(Box::new(|_| {}));
    let Ok(order) = serde_json::from_str::<WorkerRequest>(order) else { return };
    if let Task::Watch { beside, log_inode } = &order.task {
        return drop(
            processes::wait_for_traced(beside, *log_inode).map(|pid| writeln!(parent, "{pid}")),
        );
    }
    let reporter = &mut Reporter(parent);
    let Some((driver, count)) =
        reporter.check(&Step::new(CheckKind::Driver, None, None), Driver::start)
    else {
        return;
    };
    let describe = |reporter: &mut Reporter, index| {
        reporter.check(&Step::new(CheckKind::Device, Some(index), None), |reporter| {
            if index >= count {
                return Err(Failure::NoSuchDevice(count));
            }
            let (gpu, passed) = device::describe(&driver, index)?;
            reporter.send(&Message::Gpu(gpu.clone()));
            if device::is_prohibited(&driver, index) == Ok(true) {
                reporter.send(&Message::Prohibited(index));
            }
            Ok((gpu, passed))
        })
    };
    let Task::Exercise { device, libraries } = &order.task else {
        return (0..count).for_each(|index| drop(describe(reporter, index)));
    };
    let Some(gpu) = describe(reporter, *device) else { return };
    if let Some(cuda) = driver.cuda.filter(|cuda| *cuda < OLDEST) {
        let reason =
            format!("this needs a driver for CUDA {OLDEST} or later, and this one is for {cuda}");
        return order.task.steps().iter().skip(2).for_each(|step| reporter.skip(step, &reason));
    }
    let context = reporter.check(&Step::new(CheckKind::Kernel, Some(*device), None), |_| {
        let context = Context::open(&driver, *device, order.links.as_deref())?;
        kernels::mix(&context).map(|passed| (context, passed))
    });
    if let Some(context) = context {
        exercise(reporter, &context, *device, libraries, &gpu);
    }
}

fn exercise(
    reporter: &mut Reporter,
    context: &Context,
    device: u32,
    paths: &Libraries,
    gpu: &crate::model::Gpu,
) {
    let step = |name, library| Step::new(name, Some(device), library);
    reporter.check(&step(CheckKind::Matmul, None), |_| Ok(((), kernels::multiply(context)?)));
    reporter.check(&step(CheckKind::Bandwidth, None), |_| Ok(((), bandwidth::measure(context)?)));
    // cuDNN is last, because it aborts when a part of it is missing.
    let checks: [(_, _, libraries::Check); 3] = [
        ("cuBLAS", &paths.cublas, libraries::cublas),
        ("NVRTC", &paths.nvrtc, libraries::nvrtc),
        ("cuDNN", &paths.cudnn, libraries::cudnn),
    ];
    for (title, paths, check) in checks {
        let step = step(CheckKind::Libraries, Some(title));
        match paths {
            Ok(paths) => drop(
                reporter.check(&step, |_| Ok(((), libraries::run(check, paths, context, gpu)?))),
            ),
            Err(reason) => reporter.skip(&step, reason),
        }
    }
}

/// Calls the C function `$name` of a `libloading` library. It gives the function's status.
macro_rules! call {
    ($library:expr, $name:expr $(, $argument:expr => $type:ty)*) => {
        // SAFETY: the signature is that of NVIDIA's header, and each pointer outlives the call.
        unsafe {
            let function = $library.get::<unsafe extern "C" fn($($type),*) -> u32>($name.as_bytes());
            function.map(|function| function($($argument),*)).map_err(|_| Failure::NoFunction($name.to_owned()))
        }
    };
}
use call;

/// The same numbers on every run, and no pattern that a fault could share.
fn seeded(count: usize) -> impl Iterator<Item = u32> {
    let next = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    std::iter::successors(Some(0x9e37_79b9), next).map(|state| state ^ state >> 15).take(count)
}

/// Requires that every element is what it should be.
fn verify<T: PartialEq + std::fmt::Display>(
    what: &str,
    got: &[T],
    wanted: impl Iterator<Item = T>,
) -> Result<()> {
    match got.iter().zip(wanted).enumerate().find(|(_, (got, wanted))| *got != wanted) {
        Some((index, (got, wanted))) => Err(Failure::Wrong(format!(
            "element {index} of {what} is {got}, and should be {wanted}"
        ))),
        None => Ok(()),
    }
}
