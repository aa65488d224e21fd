//! The wheels of NVIDIA's compiler. `data/compiler_wheels.csv` explains the columns.

use std::sync::LazyLock;

use crate::model::CudaVersion;

type Row = (u32, String, Option<u32>, String);

/// The requirement for the compiler of `cuda`, and the folder that it installs.
pub fn compiler_wheel(cuda: CudaVersion) -> (String, &'static str) {
    static ROWS: LazyLock<Vec<Row>> =
        LazyLock::new(|| super::table(include_str!("../../data/compiler_wheels.csv")));
    let (major, name, only_minor, folder) =
        ROWS.iter().rfind(|(major, ..)| *major <= cuda.major).unwrap_or(&ROWS[0]);
    let release = match only_minor {
        Some(minor) => format!("{major}.{minor}"),
        // A minor of 0 may only mean that it is not known.
        None if cuda.minor == 0 => cuda.major.to_string(),
        None => cuda.to_string(),
    };
    (format!("{name}=={release}.*"), folder)
}
