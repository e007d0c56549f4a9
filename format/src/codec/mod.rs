//! The split codec: records to a chunk's body, and back.
//!
//! Times change with every record and would defeat lz4, so they are taken out and stored as packed
//! differences. What is left repeats, and lz4 makes almost nothing of it.
//!
//! ```text
//! first ticks: u64 │ widths: 4 × u8 │ 2-bit classes │ packed differences │ lz4 block
//! ```
//!
//! The block holds, for each record, its kind and then its fields as 64-bit words. For an odd kind
//! each word is the difference from the same word of the chunk's previous record of that kind.

mod times;

use crate::record::{MAX_SLOTS, Slot, Ticks, slots_of};

/// The most slots that one chunk holds.
pub const MAX_CHUNK_SLOTS: usize = 8192;

const MAX_WORDS: usize = 2 * MAX_SLOTS - 1;

/// The last words of each odd kind; the even kinds' stay 0.
type Previous = [[u64; MAX_WORDS + 1]; 256];

/// The block of a full chunk of the longest records, before compression.
const MAX_BLOCK: usize = MAX_CHUNK_SLOTS * 16;

/// All ones for a kind whose fields are stored as differences.
#[inline(always)]
fn running(kind: u8) -> u64 {
    u64::from(kind & 1).wrapping_neg()
}

/// Encodes and decodes chunks, reusing its buffers.
pub struct Codec {
    previous: Box<Previous>,
    differences: Vec<u64>,
    block: Vec<u8>,
}

impl Default for Codec {
    fn default() -> Self {
        Self {
            previous: Box::new([[0; MAX_WORDS + 1]; 256]),
            differences: vec![0; MAX_CHUNK_SLOTS],
            block: vec![0; MAX_BLOCK],
        }
    }
}

impl Codec {
    /// Appends the body for `slots` to `out`, and returns the number of records.
    ///
    /// `slots` is at most [`MAX_CHUNK_SLOTS`] of whole records.
    pub fn encode(&mut self, slots: &[Slot], out: &mut Vec<u8>) -> usize {
        let first = slots.first().map_or(0, |slot| slot[0] >> 8);
        let (records, length) = self.split(slots, first);
        out.extend_from_slice(&first.to_le_bytes());
        times::pack(&self.differences[..records], out);
        out.extend_from_slice(&lz4_flex::block::compress(&self.block[..length]));
        records
    }

    /// Fills the differences and the block, and returns how much of each.
    fn split(&mut self, slots: &[Slot], mut last: u64) -> (usize, usize) {
        let previous = &mut *self.previous;
        previous.fill([0; MAX_WORDS + 1]);
        let (block, differences) = (&mut self.block[..], &mut self.differences[..]);
        let (mut at, mut records, mut length) = (0, 0, 0);
        while let Some(&[stamp, fields]) = slots.get(at) {
            let (kind, ticks) = (stamp as u8, stamp >> 8);
            differences[records] = ticks.wrapping_sub(last) & Ticks::MAX.0;
            (last, records, at) = (ticks, records + 1, at + 1);

            let previous = &mut previous[usize::from(kind)];
            let head = &mut block[length..length + 9];
            head[0] = kind;
            head[1..].copy_from_slice(&fields.wrapping_sub(previous[0]).to_le_bytes());
            previous[0] = fields & running(kind);
            length += 9;

            if kind >= 128 {
                let more = slots[at..at + slots_of(kind) - 1].as_flattened();
                for (word, previous) in more.iter().zip(&mut previous[1..]) {
                    block[length..length + 8]
                        .copy_from_slice(&word.wrapping_sub(*previous).to_le_bytes());
                    *previous = word & running(kind);
                    length += 8;
                }
                at += more.len() / 2;
            }
        }
        (records, length)
    }

    /// Replaces `slots` with the `records` records of `body`. `None` if it is not such a body.
    pub fn decode(&mut self, body: &[u8], records: usize, slots: &mut Vec<Slot>) -> Option<()> {
        let (first, body) = body.split_first_chunk()?;
        let differences = self.differences.get_mut(..records)?;
        let compressed = times::unpack(body, differences)?;
        let length = lz4_flex::block::decompress_into(compressed, &mut self.block).ok()?;
        let mut block = &self.block[..length];

        self.previous.fill([0; MAX_WORDS + 1]);
        slots.clear();
        slots.reserve((length + 7 * records) / 16);
        let mut ticks = u64::from_le_bytes(*first);
        for difference in differences {
            ticks = ticks.wrapping_add(*difference);
            let (&[kind, fields @ ..], rest) = block.split_first_chunk::<9>()?;
            block = rest;
            let previous = &mut self.previous[usize::from(kind)];
            let mut word = |index: usize, bytes: [u8; 8]| {
                let word = u64::from_le_bytes(bytes).wrapping_add(previous[index]);
                previous[index] = word & running(kind);
                word
            };
            slots.push([ticks << 8 | u64::from(kind), word(0, fields)]);
            if kind >= 128 {
                for slot in 1..slots_of(kind) {
                    let (low, rest) = block.split_first_chunk()?;
                    let (high, rest) = rest.split_first_chunk()?;
                    slots.push([word(2 * slot - 1, *low), word(2 * slot, *high)]);
                    block = rest;
                }
            }
        }
        (block.is_empty() && slots.len() <= MAX_CHUNK_SLOTS).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::record::{Record, SiteId, TaskCreate, TaskWord};

    fn round_trip(slots: &[Slot]) -> usize {
        let (mut codec, mut body, mut decoded) = (Codec::default(), Vec::new(), Vec::new());
        let records = codec.encode(slots, &mut body);
        codec.decode(&body, records, &mut decoded).unwrap();
        assert_eq!(decoded, slots);
        body.len()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_records_come_back(records in vec(any::<(u8, u64, u8, [u64; 7])>(), 0..300)) {
            let (mut words, mut ticks) = (Vec::new(), 0u64);
            for (kind, step, shift, fields) in records {
                // Steps of every size, of which the largest go backwards.
                ticks = ticks.wrapping_add(step >> (shift % 64));
                words.push(ticks << 8 | u64::from(kind));
                words.extend(&fields[..2 * slots_of(kind) - 1]);
            }
            round_trip(words.as_chunks().0);
        }

        #[test]
        fn no_body_makes_it_panic(body in vec(any::<u8>(), 0..200), records in 0..10_000usize) {
            let mut slots = Vec::new();
            if Codec::default().decode(&body, records, &mut slots).is_some() {
                prop_assert!(slots.len() >= records);
            }
        }
    }

    #[test]
    fn a_full_chunk_of_the_longest_records_fits() {
        let slots: Vec<Slot> =
            (0..MAX_CHUNK_SLOTS as u64).map(|n| [n.pow(4) << 8 | 255, !n]).collect();
        round_trip(&slots);
    }

    #[test]
    fn running_ids_cost_nothing() {
        let mut slots = Vec::new();
        for n in 0..8000 {
            let task = TaskWord::new(SiteId(3), 1, n);
            TaskCreate { task }.append(Ticks(u64::from(n * 100 + n * n % 27)), &mut slots);
        }
        assert!(round_trip(&slots) < 8000 * 5 / 4);
    }
}
