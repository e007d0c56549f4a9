use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::record::*;

/// Returns the body, which is the same with the processor's extensions and without, and its repeats' slots.
fn round_trip(slots: &[Slot]) -> (Vec<u8>, usize) {
    let [extended, portable] = [Processor::detect(), Processor::PORTABLE].map(|processor| {
        let (mut codec, mut body, mut decoded) =
            (Codec { processor, ..Codec::default() }, Vec::new(), Vec::new());
        let records = codec.encode(slots, &mut body);
        codec.decode(&body, records, &mut decoded).unwrap();
        assert!(decoded == Raw::all(slots).flat_map(Raw::slots).copied().collect::<Vec<_>>());
        (body, codec.repeats().iter().map(|repeat| repeat.slots().len()).sum())
    });
    assert_eq!(extended, portable);
    extended
}

/// A record's kind, its first words, and what each round adds to them.
type Line = (u8, [u64; 7], [u8; 7]);

/// A full chunk of `round` again and again, which may end within a record.
fn looped(round: &[Line]) -> Vec<Slot> {
    let (mut words, mut ticks) = (Vec::new(), 0u64);
    for (index, (kind, first, steps)) in round.iter().cycle().enumerate().take(MAX_CHUNK_SLOTS) {
        ticks += 40 + ticks % 997;
        words.push(ticks << 8 | u64::from(*kind));
        let word =
            |at: usize| first[at].wrapping_add(u64::from(steps[at]) * (index / round.len()) as u64);
        words.extend((0..2 * slots_of(*kind) - 1).map(word));
    }
    words.as_chunks().0[..MAX_CHUNK_SLOTS].to_vec()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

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
    fn a_loop_is_a_repeat(round in vec(any::<Line>(), 1..200)) {
        let period: usize = round.iter().map(|line| slots_of(line.0)).sum();
        prop_assert!(round_trip(&looped(&round)).1 >= MAX_CHUNK_SLOTS - 3 * period - 128);
    }

    #[test]
    fn a_loop_comes_back_whatever_breaks_it(
        round in vec(any::<Line>(), 1..30),
        flips in vec((0..MAX_CHUNK_SLOTS, 0..128u32), 1..12),
    ) {
        let mut slots = looped(&round);
        flips.into_iter().for_each(|(at, bit)| slots[at][bit as usize / 64] ^= 1 << (bit % 64));
        round_trip(&slots);
    }

    #[test]
    fn no_body_makes_it_panic(round in vec(any::<Line>(), 1..9), edits in vec((0..24usize, any::<u8>()), 1..4)) {
        let (mut slots, mut codec) = (looped(&round), Codec::default());
        let (mut body, records) = (round_trip(&slots).0, Raw::all(&slots).count());
        edits.into_iter().for_each(|(at, byte)| body[at] = byte);
        if codec.decode(&body, records, &mut slots).is_some() {
            prop_assert!((records..=MAX_CHUNK_SLOTS).contains(&slots.len()));
        }
    }
}

#[test]
fn a_full_chunk_of_the_longest_records_fits() {
    let slots: Vec<Slot> =
        (0..MAX_CHUNK_SLOTS as u64).map(|n| [n.pow(4) << 8 | 255, !n.wrapping_pow(5)]).collect();
    assert!(round_trip(&slots).0.len() <= MAX_ENCODED);
}

#[test]
fn running_ids_cost_nothing_even_where_nothing_repeats() {
    let mut slots = Vec::new();
    for n in 0..7000u32 {
        let ticks = Ticks(u64::from(n * 100 + n * n % 27));
        TaskCreate { task: TaskWord::new(SiteId(3), 1, n) }.append(ticks, &mut slots);
        if n.isqrt().pow(2) == n {
            UserMark::default().append(ticks, &mut slots);
        }
    }
    let (body, repeated) = round_trip(&slots);
    assert!(repeated == 0 && body.len() < 7000 * 5 / 4, "{repeated} slots, {} bytes", body.len());
}

/// The bytes are written out from `docs/format.md`, and must read the same in every later release.
#[test]
fn a_frozen_body_with_a_repeat() {
    let record = |kind: u8, words: &[u64]| [&[kind], words.as_bytes()].concat();
    let (task, counter) = (TaskCreate::KIND, UserCounter::KIND);
    let block = [
        record(task, &[5]),
        record(counter, &[1, 10, 0]),
        record(task, &[2]),
        record(counter, &[1, 30, 0]),
    ];
    let block = [block.concat(), record(task, &[100])].concat();
    let (repeats, widths, classes) =
        ([1, 6, 0, 3, 0, 6, 0], [0, 8, 8, 8], [0b0101_0100, 0b0101_0101, 1]);
    let differences = [1, 2, 3, 4, 5, 6, 7, 8];
    let head = [&1000u64.to_le_bytes()[..], &repeats, &widths, &classes, &differences].concat();
    let (body, mut slots) = ([head, lz4_flex::block::compress(&block)].concat(), Vec::new());
    Codec::default().decode(&body, 9, &mut slots).unwrap();

    let read = |record: Raw<'_>| (record.ticks().0, record.slots().as_flattened()[1..].to_vec());
    let expected: [(u64, &[u64]); 9] = [
        (1000, &[5]),
        (1001, &[1, 10, 0]),
        (1003, &[7]),
        (1006, &[1, 30, 0]),
        (1010, &[9]),
        (1015, &[1, 50, 0]),
        (1021, &[11]),
        (1028, &[1, 70, 0]),
        (1036, &[107]),
    ];
    assert_eq!(
        Raw::all(&slots).map(read).collect::<Vec<_>>(),
        expected.map(|(ticks, words)| (ticks, words.to_vec()))
    );
}
