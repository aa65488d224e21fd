//! Memory, kernels and timing on one GPU, through cudarc.

use std::ffi::{CStr, CString, c_int, c_void};
use std::marker::PhantomData;
use std::path::Path;

use cudarc::driver::{DriverError, result, sys};

use super::driver::{Driver, ask};
use super::{Failure, Result, call};

const KERNELS: &str = include_str!("../kernels.ptx");
const INVALID_PTX: u32 = 218;

/// A live context with our kernels loaded.
pub(super) struct Context<'a> {
    driver: &'a Driver,
    pub(super) kernels: sys::CUmodule,
}

/// Device memory for `length` values. Only numbers are kept in it.
pub(super) struct Buffer<T> {
    pub(super) address: sys::CUdeviceptr,
    length: usize,
    kind: PhantomData<T>,
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // SAFETY: the address is ours, and every launch has been waited for.
            let _ = unsafe { result::free_sync(self.address) };
        }
    }
}

impl<'a> Context<'a> {
    /// cudarc assumes a driver that works, so it is first called once there is a live context.
    pub(super) fn open(driver: &'a Driver, index: u32, links: Option<&Path>) -> Result<Self> {
        let (device, mut context) = (driver.device(index)?, std::ptr::null_mut());
        ask!(driver, "cuDevicePrimaryCtxRetain", &raw mut context => *mut *mut c_void, device => c_int)?;
        ask!(driver, "cuCtxSetCurrent", context => *mut c_void)?;
        // It opens `libcuda.so`, which may be a toolkit's stub, unless that leads to this driver.
        if let Some((links, path)) =
            links.zip(driver.path.as_ref()).filter(|(it, _)| !it.join("libcuda.so").exists())
        {
            let linked = std::os::unix::fs::symlink(path, links.join("libcuda.so"));
            linked.map_err(|error| {
                Failure::Died(format!(
                    "could not link to the driver in {}: {error}",
                    links.display()
                ))
            })?;
        }
        let mut context = Self { driver, kernels: std::ptr::null_mut() };
        let load =
            |text: String| context.load(CString::new(text).unwrap_or_default().as_bytes_with_nul());
        context.kernels = match load(KERNELS.to_owned()) {
            // A driver may drop the oldest dialect one day.
            Err(Failure::Driver { code: INVALID_PTX, .. }) => {
                load(KERNELS.replace("3.2", "6.3").replace("sm_20", "sm_75"))
            }
            loaded => loaded,
        }?;
        Ok(context)
    }

    pub(super) fn named<T>(
        &self,
        call: &str,
        result: std::result::Result<T, DriverError>,
    ) -> Result<T> {
        result.or_else(|error| {
            self.driver.result(call, error.0 as u32)?;
            Err(Failure::Wrong(format!("{call} failed without a code")))
        })
    }

    /// Loads a cubin, or PTX that ends in a NUL.
    pub(super) fn load(&self, image: &[u8]) -> Result<sys::CUmodule> {
        // SAFETY: either kind of image says where it ends.
        self.named("cuModuleLoadData", unsafe { result::module::load_data(image.as_ptr().cast()) })
    }

    /// How many bytes a check may take: a small share of what is free, and at most `most`.
    pub(super) fn allowance(&self, most: usize) -> Result<usize> {
        let (free, _) = self.named("cuMemGetInfo", result::mem_get_info())?;
        Ok((free / 8).clamp(1 << 16, most))
    }

    pub(super) fn allocate<T>(&self, length: usize) -> Result<Buffer<T>> {
        // SAFETY: the memory is only read by the GPU or into numbers.
        let address =
            self.named("cuMemAlloc", unsafe { result::malloc_sync(length * size_of::<T>()) })?;
        Ok(Buffer { address, length, kind: PhantomData })
    }

    pub(super) fn upload<T>(&self, values: &[T]) -> Result<Buffer<T>> {
        let buffer = self.allocate(values.len())?;
        // SAFETY: the buffer is as long as `values`.
        self.named("cuMemcpyHtoD", unsafe { result::memcpy_htod_sync(buffer.address, values) })
            .map(|()| buffer)
    }

    pub(super) fn download<T: Clone + Default>(&self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        self.named("cuCtxSynchronize", result::ctx::synchronize())?;
        let mut values = vec![T::default(); buffer.length];
        // SAFETY: `values` is as long as the buffer.
        self.named("cuMemcpyDtoH", unsafe { result::memcpy_dtoh_sync(&mut values, buffer.address) })
            .map(|()| values)
    }

    /// Launches a kernel that takes some buffers and then one count.
    pub(super) fn launch(
        &self,
        module: sys::CUmodule,
        name: &CStr,
        [grid, block]: [(u32, u32); 2],
        buffers: &[sys::CUdeviceptr],
        count: u32,
    ) -> Result<()> {
        let addresses = buffers.iter().map(|address| std::ptr::from_ref(address).cast::<c_void>());
        let mut arguments: Vec<_> =
            addresses.chain([(&raw const count).cast()]).map(<*const _>::cast_mut).collect();
        // SAFETY: the module is loaded, and the driver only reads the arguments, before it returns.
        unsafe {
            let function = self.named(
                "cuModuleGetFunction",
                result::module::get_function(module, name.to_owned()),
            )?;
            let (grid, block) = ((grid.0, grid.1, 1), (block.0, block.1, 1));
            self.named(
                "cuLaunchKernel",
                result::launch_kernel(
                    function,
                    grid,
                    block,
                    0,
                    result::stream::null(),
                    &mut arguments,
                ),
            )
        }
    }

    /// The shortest time, in seconds by the GPU's own clock, of `rounds` after one to warm up.
    pub(super) fn time(&self, rounds: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
        let event = || {
            self.named("cuEventCreate", result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT))
        };
        let (start, end, mut best) = (event()?, event()?, f64::INFINITY);
        work()?;
        for _ in 0..rounds {
            // SAFETY: both events are live until the process ends.
            let milliseconds = unsafe {
                self.named("cuEventRecord", result::event::record(start, result::stream::null()))?;
                work()?;
                self.named("cuEventRecord", result::event::record(end, result::stream::null()))?;
                self.named("cuEventSynchronize", result::event::synchronize(end))?;
                self.named("cuEventElapsedTime", result::event::elapsed(start, end))?
            };
            best = best.min(f64::from(milliseconds) / 1e3);
        }
        Ok(best.max(1e-9))
    }
}
