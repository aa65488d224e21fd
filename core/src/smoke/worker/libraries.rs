//! One small real call in each of the libraries that frameworks depend on.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::{null, null_mut};

use itertools::Itertools;
use libloading::Library;

use super::driver::load;
use super::gpu::Context;
use super::kernels::{check_product, matrices};
use super::{Failure, Passed, Result, call, verify};
use crate::catalog;
use crate::model::{CudaVersion, Gpu, text_of};

type Handle = *mut c_void;
/// Gives the library's version, and what it did.
pub(super) type Check = fn(&Library, &Context, &Gpu) -> Result<(String, &'static str)>;

const SIDE: u8 = 32;

/// Calls a function of a library, and turns any status but success into an error.
macro_rules! require {
    ($library:expr, $name:expr $(, $argument:expr => $type:ty)*) => {
        call!($library, $name $(, $argument => $type)*).and_then(|status| match status {
            0 => Ok(()),
            _ => Err(Failure::Library { call: $name.to_owned(), status: status.to_string() }),
        })
    };
}

pub(super) fn run(check: Check, paths: &[PathBuf], context: &Context, gpu: &Gpu) -> Result<Passed> {
    let Some((path, companions)) = paths.split_last() else {
        return Err(Failure::Unloadable("no file was named".to_owned()));
    };
    // If the library needs one that does not load, it will say so itself.
    companions.iter().for_each(|companion| drop(load(companion)));
    let (version, deed) = check(load(path)?, context, gpu)?;
    Ok(Passed {
        detail: format!("{version} {deed}"),
        facts: vec![("library".to_owned(), text_of(path))],
    })
}

/// The major, minor and patch, which are properties 0, 1 and 2.
fn version(library: &Library, function: &str) -> Result<String> {
    let property = |which: c_int| {
        let mut value = 0;
        require!(library, function, which => c_int, &raw mut value => *mut c_int).map(|()| value)
    };
    Ok((0..3).map(property).collect::<Result<Vec<_>>>()?.iter().join("."))
}

pub(super) fn cublas(
    library: &Library,
    context: &Context,
    _: &Gpu,
) -> Result<(String, &'static str)> {
    let version = version(library, "cublasGetProperty")?;
    let (left, right) = matrices(SIDE.into());
    let buffers = [
        context.upload(&left)?,
        context.upload(&right)?,
        context.upload(&vec![0.5_f32; left.len()])?,
    ];
    let (mut handle, side, one, zero): (Handle, c_int, _, _) =
        (null_mut(), SIDE.into(), 1.0_f32, 0.0_f32);
    require!(library, "cublasCreate_v2", &raw mut handle => *mut Handle)?;
    // cuBLAS counts by columns, so the factors change places.
    require!(
        library, "cublasSgemm_v2", handle => Handle, 0 => c_int, 0 => c_int, side => c_int, side => c_int, side => c_int,
        &raw const one => *const f32, buffers[1].address => u64, side => c_int, buffers[0].address => u64, side => c_int,
        &raw const zero => *const f32, buffers[2].address => u64, side => c_int
    )?;
    check_product(&left, &right, &context.download(&buffers[2])?, SIDE.into())?;
    require!(library, "cublasDestroy_v2", handle => Handle)?;
    Ok((version, "multiplied two matrices"))
}

pub(super) fn cudnn(
    library: &Library,
    context: &Context,
    _: &Gpu,
) -> Result<(String, &'static str)> {
    let version = version(library, "cudnnGetProperty")?;
    // These load the parts that a convolution needs, and compare their versions. Each major has its own.
    for function in [
        "cudnnOpsVersionCheck",
        "cudnnCnnVersionCheck",
        "cudnnOpsInferVersionCheck",
        "cudnnCnnInferVersionCheck",
    ] {
        require!(library, function).or_else(|failure| {
            if let Failure::NoFunction(_) = failure { Ok(()) } else { Err(failure) }
        })?;
    }
    let (values, _) = matrices(SIDE.into());
    let buffer = context.upload(&values)?;
    let (mut handle, mut tensor, side, factor): (Handle, Handle, c_int, _) =
        (null_mut(), null_mut(), SIDE.into(), 3.0_f32);
    require!(library, "cudnnCreate", &raw mut handle => *mut Handle)?;
    require!(library, "cudnnCreateTensorDescriptor", &raw mut tensor => *mut Handle)?;
    // NCHW order and 32-bit floats are both 0.
    require!(library, "cudnnSetTensor4dDescriptor", tensor => Handle, 0 => c_int, 0 => c_int, 1 => c_int, 1 => c_int, side => c_int, side => c_int)?;
    require!(library, "cudnnScaleTensor", handle => Handle, tensor => Handle, buffer.address => u64, &raw const factor => *const f32)?;
    verify(
        "cuDNN's result",
        &context.download(&buffer)?,
        values.iter().map(|value| value * factor),
    )?;
    Ok((version, "scaled a tensor"))
}

pub(super) fn nvrtc(
    library: &Library,
    context: &Context,
    gpu: &Gpu,
) -> Result<(String, &'static str)> {
    const COUNT: u32 = 64;
    let (mut major, mut minor): (c_int, c_int) = (0, 0);
    require!(library, "nvrtcVersion", &raw mut major => *mut c_int, &raw mut minor => *mut c_int)?;
    // Machine code suits a driver of an older minor, and PTX suits a GPU that is newer than NVRTC.
    let native =
        gpu.capability.map(|it| compile(library, &[format!("--gpu-architecture={it}")], "CUBIN"));
    let cuda = CudaVersion { major: major.unsigned_abs(), minor: minor.unsigned_abs() };
    let mut toolkits = catalog::toolkit_releases().iter();
    let oldest = toolkits.rfind(|it| it.cuda <= cuda).and_then(|it| it.architectures.first());
    if let (Some(Err(_)), Some(gpu)) = (&native, gpu.capability)
        && oldest.is_some_and(|oldest| gpu < *oldest)
    {
        return Err(Failure::GpuDropped(cuda, gpu));
    }
    let image = native.and_then(Result::ok).map_or_else(|| compile(library, &[], "PTX"), Ok)?;
    let buffer = context.upload(&[u32::MAX; COUNT as usize])?;
    context.launch(
        context.load(&image)?,
        c"square",
        [(1, 1), (COUNT, 1)],
        &[buffer.address],
        COUNT,
    )?;
    verify(
        "the compiled kernel's result",
        &context.download(&buffer)?,
        (0..COUNT).map(|index| index * index),
    )?;
    Ok((format!("{major}.{minor}"), "compiled a kernel, which ran"))
}

fn compile(library: &Library, options: &[String], form: &str) -> Result<Vec<u8>> {
    let source = c"extern \"C\" __global__ void square(unsigned *out, unsigned n) { unsigned i = threadIdx.x; if (i < n) out[i] = i * i; }";
    let options = options
        .iter()
        .map(|option| CString::new(option.as_str()).unwrap_or_default())
        .collect_vec();
    let pointers = options.iter().map(|option| option.as_ptr()).collect_vec();
    let mut program: Handle = null_mut();
    require!(
        library, "nvrtcCreateProgram", &raw mut program => *mut Handle, source.as_ptr() => *const c_char,
        null() => *const c_char, 0 => c_int, null_mut() => Handle, null_mut() => Handle
    )?;
    let fetch = |what: &str| {
        let (measure, get, mut size) =
            (format!("nvrtcGet{what}Size"), format!("nvrtcGet{what}"), 0_usize);
        require!(library, measure, program => Handle, &raw mut size => *mut usize)?;
        let mut bytes = vec![0_u8; size + 1];
        require!(library, get, program => Handle, bytes.as_mut_ptr() => *mut u8).map(|()| bytes)
    };
    let count = c_int::from(!pointers.is_empty());
    match call!(library, "nvrtcCompileProgram", program => Handle, count => c_int, pointers.as_ptr() => *const *const c_char)?
    {
        0 => fetch(form),
        status => {
            let log = String::from_utf8_lossy(&fetch("ProgramLog")?)
                .trim_end_matches('\0')
                .split_whitespace()
                .join(" ");
            Err(Failure::Library {
                call: "nvrtcCompileProgram".to_owned(),
                status: format!("{status}: {log}"),
            })
        }
    }
}
