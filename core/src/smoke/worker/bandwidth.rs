//! How fast data moves to, from and within the GPU.

use cudarc::driver::result;

use super::gpu::Context;
use super::{Failure, Passed, Result, seeded, verify};

/// Enough to outrun a GPU's cache, and to make the cost of a call vanish.
const LARGEST: usize = 128 << 20;
const ROUNDS: usize = 5;

pub(super) fn measure(context: &Context) -> Result<Passed> {
    let length = context.allowance(2 * LARGEST)? / 2 / size_of::<u32>();
    let bytes = length * size_of::<u32>();
    let (first, second) = (context.allocate::<u32>(length)?, context.allocate::<u32>(length)?);
    let stream = result::stream::null();
    // SAFETY: all three buffers are `bytes` long, and `time` waits for each copy before we touch
    // the pinned one again. It is freed last.
    let seconds = unsafe {
        let pinned = context.named("cuMemHostAlloc", result::malloc_host(bytes, 0))?.cast::<u32>();
        if pinned.is_null() {
            return Err(Failure::Wrong("cuMemHostAlloc succeeded and gave no memory".to_owned()));
        }
        seeded(length).enumerate().for_each(|(index, value)| pinned.add(index).write(value));
        let host = std::slice::from_raw_parts_mut(pinned, length);
        let up = context.time(ROUNDS, || {
            context
                .named("cuMemcpyHtoDAsync", result::memcpy_htod_async(first.address, host, stream))
        })?;
        let across = context.time(ROUNDS, || {
            context.named(
                "cuMemcpyDtoDAsync",
                result::memcpy_dtod_async(second.address, first.address, bytes, stream),
            )
        })?;
        // What comes back has been through all three copies.
        host.fill(0);
        let down = context.time(ROUNDS, || {
            context
                .named("cuMemcpyDtoHAsync", result::memcpy_dtoh_async(host, second.address, stream))
        })?;
        verify("the data that came back", host, seeded(length))?;
        context.named("cuMemFreeHost", result::free_host(pinned.cast()))?;
        [up, down, across]
    };
    let size = f64::from(u32::try_from(bytes).unwrap_or(u32::MAX));
    let [up, down, across] = seconds.map(|seconds| size / seconds / 1e9);
    let speeds = [("host to device", up), ("device to host", down), ("device to device", across)];
    let mut facts =
        Vec::from(speeds.map(|(label, speed)| (format!("{label}, GB/s"), format!("{speed:.2}"))));
    facts.push(("bytes per copy".to_owned(), bytes.to_string()));
    Ok(Passed {
        detail: format!("{up:.1} GB/s to the GPU, {down:.1} from it, {across:.1} within it"),
        facts,
    })
}
