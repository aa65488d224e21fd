//! What a GPU says of itself.

use std::ffi::{CStr, c_int};

use itertools::Itertools;

use super::driver::{Driver, ask};
use super::{Failure, Passed, Result, call};
use crate::model::{ComputeCapability, Gpu};

const MULTIPROCESSORS: c_int = 16;
const COMPUTE_MODE: c_int = 20;
const PROHIBITED: u32 = 2;
const MAJOR: c_int = 75;
const MINOR: c_int = 76;

type Format = fn(u32) -> String;
const NUMBER: Format = |value| value.to_string();
const MEGAHERTZ: Format = |kilohertz| format!("{} MHz", kilohertz / 1000);
const KILOBYTES: Format = |bytes| format!("{} kB", bytes >> 10);
const YES_OR_NO: Format = |value| if value == 0 { "no" } else { "yes" }.to_owned();
const MODE: Format = |mode| {
    (*["default", "exclusive thread", "prohibited", "exclusive process"]
        .get(mode as usize)
        .unwrap_or(&"unknown"))
    .to_owned()
};

/// Each fact, with the numbers of its attributes in `cuda.h`.
const FACTS: &[(&str, &[c_int], Format)] = &[
    ("multiprocessors", &[MULTIPROCESSORS], NUMBER),
    ("clock", &[13], MEGAHERTZ),
    ("memory clock", &[36], MEGAHERTZ),
    ("memory bus", &[37], |bits| format!("{bits} bits")),
    ("L2 cache", &[38], KILOBYTES),
    ("constant memory", &[9], KILOBYTES),
    ("shared memory per block", &[8], KILOBYTES),
    ("shared memory per multiprocessor", &[81], KILOBYTES),
    ("registers per block", &[12], NUMBER),
    ("warp size", &[10], NUMBER),
    ("threads per block", &[1], NUMBER),
    ("threads per multiprocessor", &[39], NUMBER),
    ("largest block", &[2, 3, 4], NUMBER),
    ("largest grid", &[5, 6, 7], NUMBER),
    ("copy engines", &[40], NUMBER),
    ("time limit on kernels", &[17], YES_OR_NO),
    ("integrated", &[18], YES_OR_NO),
    ("unified addressing", &[41], YES_OR_NO),
    ("ECC", &[32], YES_OR_NO),
    ("compute mode", &[COMPUTE_MODE], MODE),
];

/// Whether the compute mode of this GPU lets no program use it.
pub(super) fn is_prohibited(driver: &Driver, index: u32) -> Result<bool> {
    let (device, mut mode) = (driver.device(index)?, 0);
    ask!(driver, "cuDeviceGetAttribute", &raw mut mode => *mut u32, COMPUTE_MODE => c_int, device => c_int)?;
    Ok(mode == PROHIBITED)
}

pub(super) fn describe(driver: &Driver, index: u32) -> Result<(Gpu, Passed)> {
    let device = driver.device(index)?;
    let attribute = |number: c_int| {
        let mut value = 0;
        ask!(driver, "cuDeviceGetAttribute", &raw mut value => *mut u32, number => c_int, device => c_int).map(|()| value)
    };
    let text = |function: &str| {
        let mut buffer = [0_u8; 257];
        ask!(driver, function, buffer.as_mut_ptr() => *mut u8, 256 => c_int, device => c_int)?;
        Ok(CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_string_lossy().into_owned())
    };
    let (name, bus) = (text("cuDeviceGetName")?, text("cuDeviceGetPCIBusId").ok());
    let capability = ComputeCapability { major: attribute(MAJOR)?, minor: attribute(MINOR)? };
    let mut memory = 0_usize;
    ask!(driver, "cuDeviceTotalMem_v2", &raw mut memory => *mut usize, device => c_int)?;

    let mut facts = Vec::from_iter(bus.clone().map(|bus| ("bus".to_owned(), bus)));
    // A driver may have dropped an attribute, and that is no fault.
    facts.extend(FACTS.iter().filter_map(|(label, numbers, format)| {
        let values: Vec<u32> =
            numbers.iter().map(|number| attribute(*number)).collect::<Result<_>>().ok()?;
        Some(((*label).to_owned(), values.into_iter().map(format).join(" x ")))
    }));
    let detail = format!(
        "{name}, {capability}, {} MiB, {} multiprocessors",
        memory >> 20,
        attribute(MULTIPROCESSORS)?
    );
    let capability = Some(capability).filter(|it| it.major > 0);
    let gpu = Gpu {
        bus: bus.map(|bus| bus.to_lowercase()),
        name: Some(name),
        capability,
        kernel_driver: None,
    };
    Ok((gpu, Passed { detail, facts }))
}
