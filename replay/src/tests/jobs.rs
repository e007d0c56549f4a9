//! The timeline is the same for any number of threads, and wherever the slices are cut.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use otrace_format::chunk::Reason;
use otrace_timeline::source::Window;
use otrace_timeline::synthetic::seeded;
use otrace_timeline::{Batch, Detail, Nanos};
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::program::RandomProgram;
use super::trace::TemporaryTrace;

static POOLS: LazyLock<[ThreadPool; 4]> = LazyLock::new(|| {
    [1, 2, 3, 5].map(|threads| ThreadPoolBuilder::new().num_threads(threads).build().unwrap())
});

fn trace(seed: u8, steps: usize, mishaps: u32, window: Window) -> TemporaryTrace {
    let random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let mut trace = RandomProgram::run(random, steps, mishaps);
    trace.now += 1;
    trace.checkpoint(Reason::Exit as u64);
    trace.open(window)
}

/// The batches, and the share of the slices that were replayed out of turn.
fn replay(trace: &TemporaryTrace, records: usize, pool: &ThreadPool) -> (Vec<Batch>, f64) {
    pool.install(|| {
        let mut replay = trace.start().unwrap().in_slices_of(records);
        let batches = replay.by_ref().map(Result::unwrap).collect();
        let (all, speculated) = replay.slices();
        (batches, speculated as f64 / all as f64)
    })
}

/// Fails unless the batches are alike in every id and detail, and their tables are too.
fn assert_same(found: &[Batch], expected: &[Batch]) {
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        // As text, since a made-up counter may be NaN.
        let text = |batch: &Batch| format!("{:?}", batch.per_track);
        assert!(
            found.per_track == expected.per_track || text(found) == text(expected),
            "batch {index}"
        );
    }
    assert_eq!(found.len(), expected.len());
    assert_eq!(format!("{:?}", found[0].process), format!("{:?}", expected[0].process));
}

/// Each track's events, without the ids that depend on the order of different threads' records.
fn by_track(batches: &[Batch]) -> BTreeMap<String, Vec<String>> {
    let mut tracks = BTreeMap::<_, Vec<_>>::new();
    for Batch { process, per_track, .. } in batches {
        for events in per_track {
            let texts = events.iter().map(|(event, details)| {
                let details = details.iter().map(|detail| match *detail {
                    Detail::Text(_, text) => process.texts[text].clone(),
                    other => format!("{other:?}"),
                });
                let (name, details) = (&process.names[event.name].text, Vec::from_iter(details));
                format!("{:?} {:?} {name} {details:?}", event.time, event.phase)
            });
            tracks.entry(format!("{:?}", process.tracks[events.track])).or_default().extend(texts);
        }
    }
    tracks
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 120, max_shrink_iters: 0, ..seeded() })]

    #[test]
    fn any_number_of_threads_gives_the_same_batches(
        seed: u8,
        mishaps in prop_oneof![Just(0), 1..10u32, 10..60u32, 60..2000u32],
        records in prop_oneof![1..40usize, 40..700usize],
        from in prop_oneof![3 => Just(0), 1 => 0..4000u64],
    ) {
        let trace = trace(seed, 120, mishaps, Window { from: Nanos(from), ..Window::ALL });
        let (serial, _) = replay(&trace, records, &POOLS[0]);
        for pool in &POOLS[1..] {
            assert_same(&replay(&trace, records, pool).0, &serial);
        }
    }
}

#[test]
fn cuts_change_no_event_and_most_slices_are_replayed_out_of_turn() {
    for (seed, records) in [(1, 150), (2, 400), (3, 900)] {
        let trace = trace(seed, 1500, 0, Window::ALL);
        let (uncut, _) = replay(&trace, 1 << 30, &POOLS[0]);
        let (cut, share) = replay(&trace, records, &POOLS[3]);
        assert!(by_track(&cut) == by_track(&uncut), "slices of {records}");
        assert!(share > 0.7, "only {share} of the slices of {records}");
    }
}
