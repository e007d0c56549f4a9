//! What a report and an overview add to the replay, beside what writing Perfetto's format adds.

use std::sync::Arc;

use criterion::{Criterion, Throughput};
use otrace_analysis::report::Report;
use otrace_timeline::overview::Overview;
use otrace_timeline::select::Selection;
use otrace_timeline::source::{ProcessHeader, Source, Timeline, Window};
use otrace_timeline::*;
use otrace_viewer_export::perfetto::PerfettoWriter;
use otrace_viewer_export::{Compression, Writer};

const BATCHES: usize = 16;
const BATCH_EVENTS: usize = 32 << 10;
const THREADS: u16 = 4;

/// One process, replayed by copying its batches.
struct Ready(Arc<[Batch]>);

impl Source for Ready {
    fn processes(&self) -> Vec<ProcessHeader> {
        vec![ProcessHeader { id: ProcessId(0), rank: None, bytes: 1 }]
    }

    fn replay(&self, _: ProcessId, _: Window) -> anyhow::Result<Timeline> {
        let batches = Arc::clone(&self.0);
        Ok(Box::new((0..batches.len()).map(move |at| Ok(batches[at].clone()))))
    }
}

/// Steps in which each of `threads` opens a span of every role, one inside another, and closes them.
/// Only the first thread opens a parallel region.
fn workload(threads: u16, roles: &[Role], details: &[Detail]) -> Ready {
    const SITES: usize = 50;
    let process = Arc::new(Process { end: Nanos(1 << 40), ..Process::default() });
    for index in 0..threads.into() {
        let thread = Thread { index, tid: 1 + index, role: ThreadRole::Worker, cpus: vec![] };
        process.tracks.add(Track { name: "worker".into(), kind: TrackKind::Thread(thread) });
    }
    let name =
        |role, site| Name { text: format!("{role:?} {site}"), full: None, role, location: None };
    let site = |site| {
        Vec::from_iter(roles.iter().map(|role| (*role, process.names.add(name(*role, site)))))
    };
    let sites = Vec::from_iter((0..SITES).map(site));
    let (mut instance, mut noise) = (0, 1u64);
    let batch = |number| {
        let mut per_track =
            Vec::from_iter((0..threads).map(|index| TrackEvents::new(TrackId(index.into()))));
        while per_track[0].events.len() * per_track.len() < BATCH_EVENTS {
            instance += 1;
            for (track_events, index) in per_track.iter_mut().zip(0..) {
                let team =
                    [Detail::Team(Team { instance, primary: TrackId(0), index, size: threads })];
                let spans = sites[instance as usize % SITES].iter();
                let spans = spans.filter(|(role, _)| index == 0 || *role != Role::Parallel);
                let mut now = u64::from(instance) << 16;
                for (role, name) in spans.clone() {
                    noise = noise.wrapping_mul(6364136223846793005).wrapping_add(1);
                    now += noise >> 52;
                    let in_team = matches!(role, Role::Parallel | Role::ImplicitTask);
                    track_events.push(
                        Nanos(now),
                        Phase::Begin,
                        *name,
                        if in_team { &team } else { details },
                    );
                }
                let end = Nanos(u64::from(instance) << 16 | 1 << 15);
                spans.rev().for_each(|(_, name)| track_events.push(end, Phase::End, *name, &[]));
            }
        }
        Batch { process: Arc::clone(&process), per_track, last: number == BATCHES }
    };
    Ready((1..=BATCHES).map(batch).collect())
}

fn main() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let mut criterion = Criterion::default().configure_from_args();
    let transfer = [Detail::Number(Arg::Bytes, 1 << 20), Detail::Address(Arg::Src, 1 << 40)];
    for (name, source) in [
        (
            "regions",
            workload(THREADS, &[Role::Parallel, Role::ImplicitTask, Role::ImplicitBarrier], &[]),
        ),
        ("kernels", workload(1, &[Role::KokkosFor], &[])),
        ("tasks", workload(THREADS, &[Role::Task], &[])),
        ("transfers", workload(1, &[Role::DataToDevice], &transfer)),
    ] {
        let batches = |source: &dyn Source| source.replay(ProcessId(0), Window::ALL).unwrap();
        let mut group = criterion.benchmark_group(name);
        let events = source.0.iter().map(Batch::events).sum::<usize>();
        group.throughput(Throughput::Elements(events as u64)).sample_size(10);
        group.bench_function("perfetto", |bencher| {
            bencher.iter(|| {
                let discard = std::fs::File::options().write(true).open("/dev/null").unwrap();
                let mut writer = PerfettoWriter::new(discard, Compression::None).unwrap();
                for batch in batches(&source) {
                    writer.steps().pass(batch.unwrap()).unwrap();
                }
            });
        });
        group.bench_function("report", |bencher| {
            bencher.iter(|| Report::new(&source, &Selection::default(), false).unwrap());
        });
        group.bench_function("overview", |bencher| {
            bencher.iter(|| batches(&Overview::new(&source, 1_000).unwrap()).count());
        });
    }
    criterion.final_summary();
}
