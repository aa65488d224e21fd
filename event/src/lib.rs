//! What the shim tells the tracer, and the shared memory that carries it.
#![no_std]

mod log;
mod output;

pub use log::{Entry, HEADER_WORDS, Log, Records, Text};
pub use output::{OUTPUT_BYTES, Output, OutputReader, Piece, SLOT_TEXT, WriterId};

/// Tells a traced process where the log is: its token, then a path.
pub const LOG_VARIABLE: &str = "CUDATRACE_LOG";
/// How many hexadecimal digits that token has.
pub const TOKEN_DIGITS: usize = 16;

/// The variables that decide which libraries load and which GPU a process has. These are
/// the only ones that a report keeps.
pub const REPORTED_VARIABLES: &[&str] = &[
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "LD_BIND_NOW",
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_VISIBLE_DEVICES",
    "NVIDIA_VISIBLE_DEVICES",
    "NVIDIA_DRIVER_CAPABILITIES",
    "CONDA_PREFIX",
    "VIRTUAL_ENV",
    // Those of `core/data/switches.toml`.
    "JAX_PLATFORMS",
    "JAX_PLATFORM_NAME",
    "PJRT_DEVICE",
    "NUMBA_DISABLE_CUDA",
    "NUMBA_ENABLE_CUDASIM",
    "BNB_CUDA_VERSION",
];

/// The variables of a process's rank and of its job's size, with the innermost launcher first:
/// torchrun, Open MPI, MPICH, then Slurm, whose batch script has a rank too but is in no step.
pub const RANK_VARIABLES: &[[&str; 2]] = &[
    ["RANK", "WORLD_SIZE"],
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
    ["PMI_RANK", "PMI_SIZE"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
];

/// Variables that the tracer needs in order to find a program, its packages and its compiler.
pub const LOOKUP_VARIABLES: &[&str] =
    &["PATH", "PYTHONPATH", "HOME", "CC", "CXX", "TRITON_PTXAS_PATH", LOG_VARIABLE];

/// One thing that happened in a traced process. Its text is a list of NUL-terminated fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A program began. Text: its executable, `argv[0]`, working directory, then variables.
    Started {
        /// The parent's process id.
        parent: u32,
    },
    /// A child that was forked without an exec used the loader for the first time.
    Forked {
        /// The process whose objects it inherited.
        from: u32,
        /// How many of them had been reported by then.
        objects: u32,
    },
    /// An object appeared in the loader's list. Text: the path that the loader opened.
    Loaded {
        /// Its load address.
        base: u64,
        /// The address of its dynamic section, which identifies it.
        dynamic: u64,
    },
    /// An object left the loader's list.
    Unloaded {
        /// As in [`Event::Loaded`].
        dynamic: u64,
    },
    /// `dlopen` or `dlmopen` is about to run. Text: the name, and the working directory.
    Requested {
        /// The return address, which lies in the calling object.
        caller: u64,
        /// The `RTLD_` flags.
        flags: u32,
        /// Whether it loads into a namespace other than the program's.
        isolated: bool,
        /// Whether [`Event::Returned`] will follow.
        awaited: bool,
    },
    /// An awaited request returned. Text: the path of the object, if it succeeded.
    Returned {
        /// Whether it gave a handle.
        loaded: bool,
    },
    /// The thread went on to other loader calls, so all that its request loaded has been reported.
    /// Text: the path of the object that it went on to use, if any.
    Settled,
    /// The thread asked `dlerror` about its request. Text: the answer.
    Failed,
    /// The process is about to become another program, or was spawned as one. Text: the name of
    /// the program, the working directory, then variables.
    Executing {
        /// The parent's process id.
        parent: u32,
        /// Whether the parent wrote this, in which case the child may have spoken first.
        spawned: bool,
        /// Whether it cannot open the log or the shim, as after a change of user.
        cut_off: bool,
    },
    /// The process is exiting, and all that it loaded has been reported.
    Exiting,
    /// The program set a variable. Text: the value.
    Assigned {
        /// Its index in [`REPORTED_VARIABLES`].
        variable: u32,
    },
    /// The program removed a variable.
    Removed {
        /// Its index in [`REPORTED_VARIABLES`].
        variable: u32,
    },
    /// `system` or `popen` is about to start a shell that cannot open the log or the shim.
    ShellCutOff,
    /// The driver read a variable, which it does only as it starts. Text: variables.
    DriverStarting,
}

impl Event {
    fn encode(self) -> (u16, u64, u64) {
        match self {
            Self::Started { parent } => (1, parent.into(), 0),
            Self::Forked { from, objects } => (2, from.into(), objects.into()),
            Self::Loaded { base, dynamic } => (3, base, dynamic),
            Self::Unloaded { dynamic } => (4, dynamic, 0),
            Self::Requested { caller, flags, isolated, awaited } => {
                (5, caller, u64::from(flags) << 2 | u64::from(isolated) << 1 | u64::from(awaited))
            }
            Self::Returned { loaded } => (6, loaded.into(), 0),
            Self::Settled => (7, 0, 0),
            Self::Failed => (8, 0, 0),
            Self::Executing { parent, spawned, cut_off } => {
                (9, parent.into(), u64::from(cut_off) << 1 | u64::from(spawned))
            }
            Self::Exiting => (10, 0, 0),
            Self::Assigned { variable } => (11, variable.into(), 0),
            Self::Removed { variable } => (12, variable.into(), 0),
            Self::ShellCutOff => (13, 0, 0),
            Self::DriverStarting => (14, 0, 0),
        }
    }

    fn decode(kind: u16, first: u64, second: u64) -> Option<Self> {
        let narrow = |word: u64| u32::try_from(word).ok();
        Some(match kind {
            1 => Self::Started { parent: narrow(first)? },
            2 => Self::Forked { from: narrow(first)?, objects: narrow(second)? },
            3 => Self::Loaded { base: first, dynamic: second },
            4 => Self::Unloaded { dynamic: first },
            5 => Self::Requested {
                caller: first,
                flags: narrow(second >> 2)?,
                isolated: second & 2 != 0,
                awaited: second & 1 != 0,
            },
            6 => Self::Returned { loaded: first != 0 },
            7 => Self::Settled,
            8 => Self::Failed,
            9 => Self::Executing {
                parent: narrow(first)?,
                spawned: second & 1 != 0,
                cut_off: second & 2 != 0,
            },
            10 => Self::Exiting,
            11 => Self::Assigned { variable: narrow(first)? },
            12 => Self::Removed { variable: narrow(first)? },
            13 => Self::ShellCutOff,
            14 => Self::DriverStarting,
            _ => return None,
        })
    }
}

/// An event, and where it happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    /// The process id.
    pub process: u32,
    /// Tells the threads of one process apart.
    pub thread: u64,
    /// What happened.
    pub event: Event,
}
