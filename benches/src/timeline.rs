//! Generated timelines, on which a writer is measured without the replay.

use std::sync::Arc;

use criterion::{BatchSize, Criterion, Throughput};
use otrace_timeline::*;
use otrace_viewer_export::Writer;

const BATCHES: usize = 16;
const BATCH_EVENTS: usize = 32 << 10;

/// What a generated program does over and over.
#[derive(Clone, Copy, Debug)]
enum Workload {
    /// Four threads run loops and barriers.
    Loops,
    /// One thread runs Kokkos kernels under 200 labels.
    Kernels,
    /// One thread makes transfers, each with five arguments.
    Transfers,
}

impl Workload {
    fn names(self) -> Vec<Name> {
        let at = |role, construct, line| {
            let location = Location { function: "solve".into(), file: "/src/cg.c".into(), line };
            let text = format!("{construct} {location}");
            Name { text, full: None, role, location: Some(location) }
        };
        let kernel = |n| Name {
            text: format!("PairLJCutKokkos::compute<{n}>"),
            full: None,
            role: Role::KokkosFor,
            location: None,
        };
        match self {
            Workload::Loops => (40..44)
                .flat_map(|line| [at(Role::Loop, "for", line), at(Role::Barrier, "barrier", line)])
                .collect(),
            Workload::Kernels => (0..200).map(kernel).collect(),
            Workload::Transfers => vec![at(Role::DataToDevice, "to device", 42)],
        }
    }

    fn batches(self) -> Vec<Batch> {
        let process = Arc::new(Process { pid: 271_828, name: "app".into(), ..Process::default() });
        let names: Vec<_> = self.names().into_iter().map(|name| process.names.add(name)).collect();
        let threads = if let Workload::Loops = self { 4 } else { 1 };
        let mut clocks: Vec<_> = (0..threads)
            .map(|index| {
                let thread =
                    Thread { index, tid: 271_828 + index, role: ThreadRole::Worker, cpus: vec![] };
                let track = Track { name: "worker".into(), kind: TrackKind::Thread(thread) };
                (process.tracks.add(track), 1_000_000_000)
            })
            .collect();
        let transfer = [
            Detail::Number(Arg::Bytes, 1 << 20),
            Detail::Address(Arg::Src, 0x7f12_3456_7000),
            Detail::Address(Arg::Dest, 0x7e00_0000_0000),
            Detail::Number(Arg::SrcDevice, 4),
            Detail::Number(Arg::DestDevice, 0),
        ];
        let details = if let Workload::Transfers = self { &transfer[..] } else { &[] };

        // From 20 ns to 32 µs, so that the length of an encoded time cannot be predicted.
        let mut noise = 1u64;
        let mut tick = |clock: &mut u64| {
            noise = noise.wrapping_mul(6364136223846793005).wrapping_add(1);
            *clock += 20 + ((noise >> 49) >> (noise >> 40 & 15));
            Nanos(*clock)
        };
        let mut track_events = |(track, clock): &mut (TrackId, u64)| {
            let mut track_events = TrackEvents::new(*track);
            for name in names.iter().cycle().take(BATCH_EVENTS / 2 / threads as usize) {
                track_events.push(tick(clock), Phase::Begin, *name, details);
                track_events.push(tick(clock), Phase::End, *name, &[]);
            }
            track_events
        };
        (1..=BATCHES)
            .map(|number| Batch {
                process: Arc::clone(&process),
                per_track: clocks.iter_mut().map(&mut track_events).collect(),
                last: number == BATCHES,
            })
            .collect()
    }
}

/// Measures the events a second that the writers from `make` take on one thread, for each workload.
pub fn measure_writer<W: Writer>(criterion: &mut Criterion, name: &str, make: impl Fn() -> W) {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements((BATCHES * BATCH_EVENTS) as u64)).sample_size(10);
    for workload in [Workload::Loops, Workload::Kernels, Workload::Transfers] {
        let batches = workload.batches();
        let write = |batches: Vec<Batch>| {
            let mut writer = make();
            for batch in batches {
                writer.steps().pass(batch).expect("the output takes everything");
            }
            writer.finish().expect("the output takes everything");
        };
        group.bench_function(format!("{workload:?}").to_lowercase(), |bencher| {
            bencher.iter_batched(|| batches.clone(), write, BatchSize::PerIteration);
        });
    }
}
