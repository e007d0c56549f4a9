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

mod processor;
mod times;

use self::processor::Processor;
use crate::record::{MAX_SLOTS, Slot, slots_of};

/// The most slots that one chunk holds.
pub const MAX_CHUNK_SLOTS: usize = 8192;

const MAX_WORDS: usize = 2 * MAX_SLOTS - 1;

/// The last words of each odd kind.
type Previous = [[u64; MAX_WORDS + 1]; 128];

/// The block of a full chunk of the longest records, before compression.
const MAX_BLOCK: usize = MAX_CHUNK_SLOTS * 16;

/// A buffer of a size that the compiler knows, so that an index taken modulo it needs no check.
fn buffer<T: Clone + Default + std::fmt::Debug, const N: usize>() -> Box<[T; N]> {
    vec![T::default(); N].try_into().expect("the length is the array's")
}

/// Encodes and decodes chunks, reusing its buffers.
pub struct Codec {
    previous: Box<Previous>,
    differences: Box<[u64; MAX_CHUNK_SLOTS]>,
    /// With room for a record that starts at its last byte.
    block: Box<[u8; MAX_BLOCK + 16 * MAX_SLOTS]>,
    processor: Processor,
}

impl Default for Codec {
    fn default() -> Self {
        Self {
            previous: buffer(),
            differences: buffer(),
            block: buffer(),
            processor: Processor::detect(),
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
        self.processor.run(
            #[inline(always)]
            || times::pack(&self.differences[..records], out),
        );
        out.extend_from_slice(&lz4_flex::block::compress(&self.block[..length]));
        records
    }

    /// Fills the differences and the block, and returns how much of each.
    fn split(&mut self, slots: &[Slot], first: u64) -> (usize, usize) {
        let (previous, block, differences) =
            (&mut *self.previous, &mut *self.block, &mut *self.differences);
        previous.fill([0; MAX_WORDS + 1]);
        let (mut slots, mut last, mut records, mut length) = (slots.iter(), first << 8, 0, 0);
        while let Some(&[stamp, mut fields]) = slots.next() {
            let kind = stamp as u8;
            differences[records % MAX_CHUNK_SLOTS] = stamp.wrapping_sub(last) >> 8;
            (last, records) = (stamp & !0xff, records + 1);

            let previous = &mut previous[usize::from(kind / 2)];
            if kind & 1 == 1 {
                fields = fields.wrapping_sub(std::mem::replace(&mut previous[0], fields));
            }
            let bytes = &mut block[length % MAX_BLOCK..];
            bytes[0] = kind;
            bytes[1..9].copy_from_slice(&fields.to_le_bytes());
            length += 9;

            if kind >= 128 {
                let more = slots.by_ref().take(slots_of(kind) - 1).flatten();
                for ((word, previous), bytes) in
                    more.zip(&mut previous[1..]).zip(bytes[9..].as_chunks_mut().0)
                {
                    let base = if kind & 1 == 1 { std::mem::replace(previous, *word) } else { 0 };
                    *bytes = word.wrapping_sub(base).to_le_bytes();
                    length += 8;
                }
            }
        }
        (records, length)
    }

    /// Replaces `slots` with the `records` records of `body`. `None` if it is not such a body.
    pub fn decode(&mut self, body: &[u8], records: usize, slots: &mut Vec<Slot>) -> Option<()> {
        let (first, body) = body.split_first_chunk()?;
        let differences = self.differences.get_mut(..records)?;
        let compressed = self.processor.run(
            #[inline(always)]
            || times::unpack(body, differences),
        )?;
        let length =
            lz4_flex::block::decompress_into(compressed, &mut self.block[..MAX_BLOCK]).ok()?;
        // Each record is 9 bytes of the block, and each further slot 16.
        let count = records + length.checked_sub(9 * records)? / 16;
        slots.clear();
        slots.resize(Some(count).filter(|count| *count <= MAX_CHUNK_SLOTS)?, [0; 2]);

        let (previous, block) = (&mut *self.previous, &*self.block);
        previous.fill([0; MAX_WORDS + 1]);
        let (mut slots, mut ticks, mut at) = (slots.iter_mut(), u64::from_le_bytes(*first), 0);
        for difference in differences {
            ticks = ticks.wrapping_add(*difference);
            let bytes = &block[at % MAX_BLOCK..];
            let (kind, mut fields) = (bytes[0], u64::from_le_bytes(*bytes[1..].first_chunk()?));
            let previous = &mut previous[usize::from(kind / 2)];
            if kind & 1 == 1 {
                fields = fields.wrapping_add(previous[0]);
                previous[0] = fields;
            }
            *slots.next()? = [ticks << 8 | u64::from(kind), fields];
            at += 9;

            if kind >= 128 {
                let more = slots.by_ref().take(slots_of(kind) - 1).flatten();
                for ((word, previous), bytes) in
                    more.zip(&mut previous[1..]).zip(bytes[9..].as_chunks().0)
                {
                    *word = u64::from_le_bytes(*bytes);
                    if kind & 1 == 1 {
                        *word = word.wrapping_add(*previous);
                        *previous = *word;
                    }
                }
                at += 16 * (slots_of(kind) - 1);
            }
        }
        (at == length).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::record::{Record, SiteId, TaskCreate, TaskWord, Ticks};

    /// Returns the body's size, which is the same with the processor's extensions and without.
    fn round_trip(slots: &[Slot]) -> usize {
        let [body, portable] = [Processor::detect(), Processor::PORTABLE].map(|processor| {
            let (mut codec, mut body, mut decoded) =
                (Codec { processor, ..Codec::default() }, Vec::new(), Vec::new());
            let records = codec.encode(slots, &mut body);
            codec.decode(&body, records, &mut decoded).unwrap();
            assert_eq!(decoded, slots);
            body
        });
        assert_eq!(body, portable);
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
