//! The errors that the driver logs where `CUDA_LOG_FILE` says. It logs nothing else.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::model::CudaVersion;

/// A real program fails a handful of different calls.
const MAX_ANSWERS: usize = 64;

/// One call that gave one error, however often.
#[derive(Debug, PartialEq)]
pub struct DriverAnswer {
    /// The function.
    pub call: String,
    /// The error's number.
    pub code: u32,
}

impl DriverAnswer {
    /// Whether the driver did not start at all.
    pub fn is_refusal(&self) -> bool {
        self.call == "cuInit"
    }

    /// Whether it started, and gave no context.
    pub fn is_of_context(&self) -> bool {
        self.call.starts_with("cuCtxCreate") || self.call == "cuDevicePrimaryCtxRetain"
    }
}

/// All that it logged.
#[derive(Debug, Default)]
pub struct DriverLog {
    /// The latest comes last.
    pub answers: Vec<DriverAnswer>,
    /// The driver's CUDA and a runtime's, if that runtime found the driver too old.
    pub too_old: Option<(CudaVersion, CudaVersion)>,
}

impl DriverLog {
    /// Takes in `line`, and says whether it is the driver's.
    pub fn take(&mut self, line: &[u8]) -> bool {
        static MARK: LazyLock<memchr::memmem::Finder> =
            LazyLock::new(|| memchr::memmem::Finder::new("][CUDA]["));
        static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
            let pattern =
                r"(?-u)Returning (\d+) \(\w+\) from (\w{1,80})|Insufficient driver: (\d+) < (\d+)";
            Regex::new(pattern).expect("the pattern is valid")
        });
        if MARK.find(line).is_none() {
            return false;
        }
        let Some(found) = MESSAGE.captures(line) else { return true };
        let text = |group| str::from_utf8(found.get(group)?.as_bytes()).ok();
        let number = |group| text(group)?.parse::<u32>().ok();
        if let (Some(code), Some(call)) = (number(1), text(2)) {
            self.add(DriverAnswer { call: call.to_owned(), code });
        } else if let (Some(driver), Some(runtime)) = (number(3), number(4)) {
            self.too_old =
                Some((CudaVersion::from_number(driver), CudaVersion::from_number(runtime)));
        }
        true
    }

    fn add(&mut self, answer: DriverAnswer) {
        self.answers.retain(|known| *known != answer);
        if self.answers.len() == MAX_ANSWERS {
            self.answers.remove(MAX_ANSWERS / 2);
        }
        self.answers.push(answer);
    }

    /// Whether the driver, or a runtime, gave up before it started.
    pub fn has_refusal(&self) -> bool {
        self.too_old.is_some() || self.answers.iter().any(DriverAnswer::is_refusal)
    }
}
