//! Time differences, each packed to one of four widths that are chosen for the chunk.
//!
//! The gaps between a program's events cluster: back-to-back callbacks, a barrier, a loop body. Widths
//! fitted to those clusters take about two bits an event less than whole bytes would.

/// With 7 bits of the last byte in use, one 64-bit store still takes a difference this wide.
const MAX_WIDTH: usize = 56;

/// Widths are fitted to one difference in this many; a prime, so as not to beat with a loop.
const SAMPLE_STEP: usize = 31;

#[inline(always)]
fn width_of(difference: u64) -> usize {
    // The extra bit keeps the argument from being 0, which lets this be one instruction everywhere.
    (difference << 1 | 1).ilog2() as usize
}

/// The four widths, rising, that pack `differences` smallest.
#[inline(always)]
fn fit(differences: &[u64]) -> [u8; 4] {
    let widest = width_of(differences.iter().fold(0, |all, difference| all | difference));
    let step = if differences.len() < 32 * SAMPLE_STEP { 1 } else { SAMPLE_STEP };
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

/// Appends values of any width to bytes that have room for a whole word after them.
struct Bits<'a> {
    bytes: &'a mut [u8],
    at: usize,
    pending: u64,
    filled: u32,
}

impl Bits<'_> {
    #[inline(always)]
    fn put(&mut self, value: u64, width: u32) {
        self.pending |= value << self.filled;
        self.filled += width;
        self.bytes[self.at..][..8].copy_from_slice(&self.pending.to_le_bytes());
        self.at += self.filled as usize / 8;
        self.pending >>= self.filled & 56;
        self.filled &= 7;
    }
}

/// Appends the widths, the classes and the differences to `out`.
#[inline(always)]
pub(super) fn pack(differences: &[u64], out: &mut Vec<u8>) {
    let widths = fit(differences);
    // By a difference's leading zeros: its class's width, and above that the class.
    let classes: [u32; 65] = std::array::from_fn(|zeros| {
        let class = widths[..3].iter().filter(|limit| usize::from(**limit) < 64 - zeros).count();
        u32::from(widths[class]) | (class as u32) << 16
    });
    let class_of = |difference: u64| classes[difference.leading_zeros() as usize];
    out.extend_from_slice(&widths);

    let (start, class_bytes) = (out.len(), differences.len().div_ceil(4));
    out.resize(start + class_bytes + differences.len() * usize::from(widths[3]) / 8 + 9, 0);
    let (class_area, bytes) = out[start..].split_at_mut(class_bytes);
    let mut bits = Bits { bytes, at: 0, pending: 0, filled: 0 };
    let (fours, rest) = differences.as_chunks::<4>();
    for (&[a, b, c, d], byte) in fours.iter().zip(class_area.iter_mut()) {
        let of = [class_of(a), class_of(b), class_of(c), class_of(d)];
        *byte = ((of[0] + 4 * of[1] + 16 * (of[2] + 4 * of[3])) >> 16) as u8;
        let (two, three) = (of[0] + of[1], of[0] + of[1] + of[2]);
        // In a busy stretch all four fit one store. A shift looks at the width alone.
        let all = (three + of[3]) & 0xffff;
        if all <= MAX_WIDTH as u32 {
            bits.put(a | b.wrapping_shl(of[0]) | c.wrapping_shl(two) | d.wrapping_shl(three), all);
        } else {
            [a, b, c, d]
                .into_iter()
                .zip(of)
                .for_each(|(difference, of)| bits.put(difference, of & 0xffff));
        }
    }
    for (index, difference) in rest.iter().enumerate() {
        class_area[fours.len()] |= (class_of(*difference) >> 16 << (2 * index)) as u8;
        bits.put(*difference, class_of(*difference) & 0xffff);
    }
    let length = bits.at + usize::from(bits.filled > 0);
    out.truncate(start + class_bytes + length);
}

/// Fills `differences` from the start of `bytes`, and returns the rest.
#[inline(always)]
pub(super) fn unpack<'a>(bytes: &'a [u8], differences: &mut [u64]) -> Option<&'a [u8]> {
    let (widths, bytes) = bytes.split_first_chunk::<4>()?;
    if widths.iter().any(|width| usize::from(*width) > MAX_WIDTH) {
        return None;
    }
    let (classes, bits) = bytes.split_at_checked(differences.len().div_ceil(4))?;
    let widths = widths.map(usize::from);
    let mut position = 0;
    let mut next = |class: u8| {
        let width = widths[usize::from(class & 3)];
        // The lz4 block that follows is at least a record long, so this never reads past the end.
        let word = u64::from_le_bytes(bits.get(position / 8..position / 8 + 8)?.try_into().ok()?);
        let difference = word >> (position % 8) & ((1 << width) - 1);
        position += width;
        Some(difference)
    };
    let (fours, rest) = differences.as_chunks_mut::<4>();
    for (four, byte) in fours.iter_mut().zip(classes) {
        *four = [next(*byte)?, next(byte >> 2)?, next(byte >> 4)?, next(byte >> 6)?];
    }
    for (index, difference) in rest.iter_mut().enumerate() {
        *difference = next(classes.last()? >> (2 * index))?;
    }
    bits.get(position.div_ceil(8)..)
}
