//! Our own kernels, checked on the CPU.

use itertools::Itertools;

use super::gpu::Context;
use super::{Failure, Passed, Result, seeded, verify};

/// Not a multiple of the block, so the kernel's bound is tested too.
const COUNT: u32 = 65_521;
const BLOCK: u32 = 256;
const TILE: u16 = 16;
const SMALLEST_SIDE: u16 = 64;
const LARGEST_SIDE: u16 = 2048;
/// A product that takes this long measures the GPU and not the launch. Twice the side takes eight
/// times as long, which stays far from a display's watchdog.
const LONG_ENOUGH: f64 = 0.002;

pub(super) fn mix(context: &Context) -> Result<Passed> {
    let input = seeded(COUNT as usize).collect_vec();
    let data = context.upload(&input)?;
    context.launch(
        context.kernels,
        c"mix",
        [(COUNT.div_ceil(BLOCK), 1), (BLOCK, 1)],
        &[data.address],
        COUNT,
    )?;
    let wanted = input
        .iter()
        .zip(0..)
        .map(|(value, index)| value.wrapping_mul(2_654_435_761).wrapping_add(index));
    verify("the kernel's result", &context.download(&data)?, wanted)?;
    Ok(format!("compiled, ran, and gave {COUNT} right results").into())
}

/// Small whole numbers, whose products and sums are exact in any order.
pub(super) fn matrices(side: usize) -> (Vec<f32>, Vec<f32>) {
    let mut left = seeded(2 * side * side)
        .map(|bits| f32::from(bits.to_le_bytes()[2] % 15) - 7.0)
        .collect_vec();
    let right = left.split_off(side * side);
    (left, right)
}

pub(super) fn multiply(context: &Context) -> Result<Passed> {
    let allowance = context.allowance(64 << 20)?;
    let mut side = SMALLEST_SIDE;
    loop {
        let (left, right) = matrices(side.into());
        let buffers = [
            context.upload(&left)?,
            context.upload(&right)?,
            context.upload(&vec![f32::NAN; left.len()])?,
        ];
        let shape = [(side / TILE, side / TILE), (TILE, TILE)].map(|(x, y)| (x.into(), y.into()));
        let addresses = buffers.each_ref().map(|buffer| buffer.address);
        let seconds = context.time(3, || {
            context.launch(context.kernels, c"multiply", shape, &addresses, side.into())
        })?;
        check_product(&left, &right, &context.download(&buffers[2])?, side.into())?;
        if seconds >= LONG_ENOUGH
            || side == LARGEST_SIDE
            || 4 * 3 * size_of_val(&left[..]) > allowance
        {
            let speed = 2.0 * f64::from(side).powi(3) / seconds / 1e9;
            let facts = vec![("GFLOP/s".to_owned(), format!("{speed:.2}"))];
            return Ok(Passed {
                detail: format!("{side} x {side} is right, at {speed:.1} GFLOP/s"),
                facts,
            });
        }
        side *= 2;
    }
}

/// Freivalds' test, in exact arithmetic: the product times a vector must be the two factors times
/// it in turn. No weight is zero, so any one wrong element shows, at the cost of reading it once.
pub(super) fn check_product(
    left: &[f32],
    right: &[f32],
    product: &[f32],
    side: usize,
) -> Result<()> {
    let apply = |matrix: &[f32], vector: &[f64]| {
        let rows = matrix
            .chunks(side)
            .map(|row| row.iter().zip(vector).map(|(it, weight)| f64::from(*it) * weight).sum());
        rows.collect::<Vec<f64>>()
    };
    let weights = seeded(side).map(|bits| f64::from(bits % 65_521 + 1)).collect_vec();
    let (got, wanted) = (apply(product, &weights), apply(left, &apply(right, &weights)));
    match got
        .iter()
        .zip(&wanted)
        .position(|(got, wanted)| got.partial_cmp(wanted) != Some(std::cmp::Ordering::Equal))
    {
        Some(row) => {
            Err(Failure::Wrong(format!("row {row} of the matrix product differs from the CPU's")))
        }
        None => Ok(()),
    }
}
