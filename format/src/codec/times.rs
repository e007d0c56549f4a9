//! Time differences, each packed to one of four widths that are chosen for the chunk.
//!
//! The gaps between a program's events cluster: back-to-back callbacks, a barrier, a loop body. Widths
//! fitted to those clusters take about two bits an event less than whole bytes would.

/// With 7 bits of the last byte in use, one 64-bit store still takes a difference this wide.
const MAX_WIDTH: usize = 56;

/// Widths are fitted to one difference in this many; a prime, so as not to beat with a loop.
const SAMPLE_STEP: usize = 13;

#[inline(always)]
fn width_of(difference: u64) -> usize {
    // The extra bit keeps the argument from being 0, which lets this be one instruction everywhere.
    (difference << 1 | 1).ilog2() as usize
}

/// The four widths, rising, that pack `differences` smallest.
fn fit(differences: &[u64]) -> [u8; 4] {
    let widest = width_of(differences.iter().fold(0, |all, difference| all | difference));
    let step = if differences.len() < 64 * SAMPLE_STEP { 1 } else { SAMPLE_STEP };
    let mut within = [0usize; MAX_WIDTH + 1];
    differences.iter().step_by(step).for_each(|difference| within[width_of(*difference)] += 1);
    (1..=widest).for_each(|width| within[width] += within[width - 1]);

    // `best[w]`: the fewest bits for all that fit in `w`, with the classes so far, the last `w` wide.
    let mut best: [(usize, [u8; 4]); MAX_WIDTH + 1] =
        std::array::from_fn(|w| (within[w] * w, [w as u8; 4]));
    for class in 1..4 {
        for width in (0..=widest).rev() {
            let bits = |below: usize| best[below].0 + (within[width] - within[below]) * width;
            let below = (0..=width).min_by_key(|below| bits(*below)).unwrap_or(width);
            best[width] = (bits(below), best[below].1);
            best[width].1[class..].fill(width as u8);
        }
    }
    best[widest].1
}

/// Appends the widths, the classes and the differences to `out`.
pub(super) fn pack(differences: &[u64], out: &mut Vec<u8>) {
    let widths = fit(differences);
    let mut classes = [(0u8, 0u8); 64];
    for (width, entry) in classes.iter_mut().enumerate() {
        let class = widths[..3].iter().filter(|limit| usize::from(**limit) < width).count();
        *entry = (class as u8, widths[class]);
    }
    out.extend_from_slice(&widths);

    let (start, class_bytes) = (out.len(), differences.len().div_ceil(4));
    out.resize(start + class_bytes + differences.len() * usize::from(widths[3]) / 8 + 9, 0);
    let (class_area, bit_area) = out[start..].split_at_mut(class_bytes);
    let (mut at, mut pending, mut filled) = (0, 0u64, 0);
    for (four, byte) in differences.chunks(4).zip(class_area) {
        let mut packed = 0;
        for (index, difference) in four.iter().enumerate() {
            let (class, width) = classes[width_of(*difference)];
            packed |= class << (2 * index);
            pending |= difference << filled;
            filled += usize::from(width);
            bit_area[at..at + 8].copy_from_slice(&pending.to_le_bytes());
            at += filled / 8;
            pending >>= filled & !7;
            filled &= 7;
        }
        *byte = packed;
    }
    out.truncate(start + class_bytes + at + usize::from(filled > 0));
}

/// Fills `differences` from the start of `bytes`, and returns the rest.
pub(super) fn unpack<'a>(bytes: &'a [u8], differences: &mut [u64]) -> Option<&'a [u8]> {
    let (widths, bytes) = bytes.split_first_chunk::<4>()?;
    if widths.iter().any(|width| usize::from(*width) > MAX_WIDTH) {
        return None;
    }
    let (classes, bits) = bytes.split_at_checked(differences.len().div_ceil(4))?;
    let masks = widths.map(|width| (1u64 << width) - 1);
    let mut position = 0;
    for (four, byte) in differences.chunks_mut(4).zip(classes) {
        for (index, difference) in four.iter_mut().enumerate() {
            let class = usize::from(byte >> (2 * index) & 3);
            // The lz4 block that follows is at least a record long, so this never reads past the end.
            let word = u64::from_le_bytes(*bits.get(position / 8..)?.first_chunk()?);
            *difference = word >> (position % 8) & masks[class];
            position += usize::from(widths[class]);
        }
    }
    bits.get(position.div_ceil(8)..)
}
