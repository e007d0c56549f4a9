mod batches;
mod breakdown;
mod ranks;
mod simulated_job;

use std::collections::BTreeMap;

use otrace_timeline::*;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Report, coverage};
use crate::caveats::Caveats;
use crate::page::Page;
use otrace_timeline::select::Selection;
use otrace_timeline::synthetic::{Script, Synthetic, arbitrary, read, seeded};

const MS: u64 = 1_000_000;
const WHOLE: Caveats = Caveats { complete: true, warnings: Vec::new() };

fn report(source: &Synthetic, options: &str) -> Report {
    Report::new(source, &Selection::parse(options).unwrap(), true).unwrap()
}

/// The JSON, which must be the same however the timeline is cut into batches.
fn answers(script: &Script, options: &str) -> Value {
    let selection = Selection::parse(options).unwrap();
    let json = |batch, with_tree| {
        let report = Report::new(&Synthetic(vec![script.clone()], batch), &selection, with_tree);
        Report::to_json(&report.unwrap(), &WHOLE)
    };
    // Batches of three events are read in order, and jobs sum up most of the larger ones.
    let in_order = json(3, false);
    for batch in [41, 97, 250, 100_000] {
        assert_eq!(json(batch, false), in_order, "batches of {batch}");
    }
    let with_tree = json(100_000, true);
    assert_eq!(json(3, true), with_tree);
    with_tree
}

/// The chosen fields of each row of a list.
fn columns(rows: &Value, fields: &[&str]) -> Value {
    let row = |row: &Value| Value::from_iter(fields.iter().map(|field| row[field].clone()));
    rows.as_array().unwrap().iter().map(row).collect()
}

/// The parts of the breakdown that have any time, in milliseconds.
fn breakdown_ms(answers: &Value) -> Value {
    let parts = answers["breakdown"].as_array().unwrap().iter();
    let parts = parts.map(|it| (it["kind"].as_str().unwrap(), it["total_ns"].as_u64().unwrap()));
    parts.filter(|(_, time)| *time > 0).map(|(kind, time)| (kind, time / MS)).collect()
}

fn kinds(answers: &Value) -> Vec<&str> {
    answers["findings"].as_array().unwrap().iter().map(|f| f["kind"].as_str().unwrap()).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn figures_agree_with_the_selected_spans(source in arbitrary(), options in 0..3usize) {
        let options = ["", "--from 90ns --to 400ns", "--exclude ab --min-duration 9ns"][options];
        let mut spans = read(&Selection::parse(options).unwrap().apply(&source).unwrap());
        spans.retain(|item| item.phase == Phase::Begin);
        let mut lengths: BTreeMap<&str, Vec<u64>> = BTreeMap::new();
        let mut owners = BTreeMap::new();
        for span in &spans {
            lengths.entry(&span.name.text).or_default().push(span.end - span.begin);
            // A span comes after those around it, so each moment ends up with the innermost.
            owners.extend((span.begin..span.end).map(|at| ((span.track, at), &span.name.text)));
        }
        let report = report(&source, options);
        prop_assert_eq!(report.regions.len(), lengths.len());
        let branches = report.tree.as_ref().unwrap().branches();
        for (site, region) in &report.regions {
            let mut lengths = lengths[site.text.as_str()].clone();
            lengths.sort();
            let own = owners.values().filter(|owner| ***owner == site.text).count() as u64;
            let figures = (region.count, region.total, region.own, Some(&region.longest));
            prop_assert_eq!(figures, (lengths.len() as u64, lengths.iter().sum(), own, lengths.last()));
            for percent in [50, 99] {
                let exact = lengths[(lengths.len() * percent).div_ceil(100) - 1];
                prop_assert!(region.percentile(percent as u64).abs_diff(exact) * 100 <= exact);
            }
            let nodes = || branches.iter().filter(|branch| branch.name == site);
            prop_assert_eq!(nodes().map(|node| node.own).sum::<u64>(), own);
            prop_assert_eq!(nodes().map(|node| node.count).sum::<u64>(), region.count);
        }
        prop_assert!(branches.iter().all(|branch| branch.depth < 3), "recursion is collapsed");
    }
}

/// Two threads, and the time that they have reached.
struct Pair {
    script: Script,
    tracks: [TrackId; 2],
    now: u64,
    instance: u32,
}

impl Pair {
    fn bound(cpus: [&[u32]; 2]) -> Self {
        let mut script = Script::default();
        let tracks = [
            script.thread(ThreadRole::Program, cpus[0]),
            script.thread(ThreadRole::Worker, cpus[1]),
        ];
        Self { script, tracks, now: 0, instance: 0 }
    }

    fn new() -> Self {
        Self::bound([&[0, 1]; 2])
    }

    /// A region in which the threads work for these times before each barrier. `in_barrier` may put
    /// more inside each thread's barrier.
    fn region(&mut self, parts: &[[u64; 2]], in_barrier: impl Fn(&mut Script, TrackId, u64, u64)) {
        let Self { script, tracks, now, instance } = self;
        let region = script.name(Role::Parallel, "parallel f a.c:1");
        let share = script.name(Role::ImplicitTask, "implicit task f a.c:1");
        let team =
            |index| Detail::Team(Team { instance: *instance, primary: tracks[0], index, size: 2 });
        script.event(tracks[0], *now, Phase::Begin, region, &[team(0)]);
        (0..2)
            .for_each(|at| script.event(tracks[at], *now, Phase::Begin, share, &[team(at as u16)]));
        for (part, line) in parts.iter().zip(2..) {
            let barrier = script.name(Role::Barrier, &format!("barrier f a.c:{line}"));
            let end = *now + part[0].max(part[1]);
            for (track, work) in tracks.iter().zip(part) {
                script.event(*track, *now + work, Phase::Begin, barrier, &[]);
                in_barrier(script, *track, *now + work, end);
                script.event(*track, end, Phase::End, barrier, &[]);
            }
            *now = end;
        }
        tracks.iter().for_each(|track| script.event(*track, *now, Phase::End, share, &[]));
        script.event(tracks[0], *now, Phase::End, region, &[]);
        *instance += 1;
    }
}

fn idle(_: &mut Script, _: TrackId, _: u64, _: u64) {}

#[test]
fn efficiency_is_worked_out_for_each_execution() {
    let mut pair = Pair::new();
    pair.now = 20 * MS;
    pair.region(&[[10 * MS, 30 * MS]], idle);
    pair.region(&[[30 * MS, 10 * MS]], idle);
    // A filter must not turn the waits into work.
    for options in ["", "--categories omp.parallel,omp.sync", "--threads 0"] {
        let answers = answers(&pair.script, options);
        let efficiency = &answers["efficiency"];
        assert_eq!(efficiency["load_balance"], 2.0 / 3.0);
        assert_eq!(efficiency["serial_fraction"], 0.25);
        assert_eq!(efficiency["parallel_efficiency"], (20.0 + 80.0) / 160.0);
        assert_eq!(efficiency["regions"][0]["parallel_efficiency"], 2.0 / 3.0);
        assert_eq!(efficiency["waits"][0]["lost_ns"], 40 * MS);
        assert_eq!(kinds(&answers), ["imbalance"]);
        assert_eq!(answers["findings"][0]["at_stake_ns"], 20 * MS);
    }
}

#[test]
fn imbalance_is_found_at_its_barrier_even_when_it_evens_out() {
    let mut pair = Pair::new();
    pair.region(&[[9 * MS, 9 * MS], [MS, 21 * MS], [31 * MS, MS]], idle);
    let stakes = |options| {
        let findings = answers(&pair.script, options)["findings"].as_array().unwrap().clone();
        Value::from_iter(findings.iter().map(|f| json!([f["line"], f["at_stake_ns"]])))
    };
    assert_eq!(stakes(""), json!([[4, 15 * MS], [3, 10 * MS]]));
    assert_eq!(stakes("--from 20ms"), json!([[4, 15 * MS], [3, 5 * MS]]));
}

#[test]
fn tasks_in_a_barrier_are_work_and_helpers_are_left_out() {
    let mut pair = Pair::new();
    pair.region(&[[10 * MS, 30 * MS]], |script, track, begin, end| {
        script.span(track, (begin, end), Role::Task, "task f a.c:9", &[]);
    });
    let helper = pair.script.thread(ThreadRole::Helper, &[0, 1]);
    pair.script.span(helper, (0, 30 * MS), Role::Taskwait, "taskwait f a.c:7", &[]);
    let answers = answers(&pair.script, "");
    assert_eq!(answers["efficiency"]["parallel_efficiency"], 1.0);
    assert_eq!(answers["efficiency"]["waits"].as_array().unwrap().len(), 1);
    assert_eq!(kinds(&answers), [""; 0]);
}

#[test]
fn only_a_lock_that_several_threads_hold_is_contended() {
    for (locks, expected) in [([0, 0], &["contention"][..]), ([0, 1], &[])] {
        let Pair { mut script, tracks, .. } = Pair::new();
        for (track, id) in tracks.into_iter().zip(locks) {
            let lane = script.track(TrackKind::Lane { thread: Some(track) });
            script.span(track, (0, 5 * MS), Role::MutexWait, "wait f a.c:3", &[]);
            script.span(
                lane,
                (5 * MS, 6 * MS),
                Role::MutexHold,
                "hold f a.c:3",
                &[Detail::Lock { id, order: 0 }],
            );
        }
        assert_eq!(kinds(&answers(&script, "")), expected);
    }
}

#[test]
fn oversubscription_needs_a_binding() {
    let cases: [([&[u32]; 2], _); _] = [([&[3], &[3]], 1), ([&[2], &[3]], 0), ([&[], &[]], 0)];
    for (cpus, findings) in cases {
        let mut pair = Pair::bound(cpus);
        pair.region(&[[10 * MS; 2]], idle);
        assert_eq!(kinds(&answers(&pair.script, "")), vec!["oversubscription"; findings]);
    }
    let ranks = [0, 1].map(|rank| {
        let mut pair = Pair::bound([&[0], &[1]]);
        pair.region(&[[10 * MS; 2]], idle);
        pair.script.rank = Some(rank);
        pair.script
    });
    let answers = Report::to_json(&report(&Synthetic(ranks.into(), 9), ""), &WHOLE);
    assert!(
        answers["findings"][0]["evidence"].as_str().unwrap().starts_with("2 threads of 2 ranks")
    );
}

#[test]
fn the_peak_lists_the_allocations_in_use_then() {
    let Pair { mut script, tracks: [first, second], .. } = Pair::new();
    script.allocation(first, 1, Role::KokkosAllocate, "early", 10);
    script.allocation(first, 2, Role::KokkosAllocate, "leak", 5);
    script.allocation(second, 3, Role::KokkosFree, "early", 10);
    script.allocation(first, 4, Role::KokkosAllocate, "big", 100);
    script.allocation(second, 5, Role::KokkosFree, "big", 100);
    script.allocation(first, 6, Role::KokkosAllocate, "late", 7);
    for options in ["", "--from 4ns"] {
        let host = &answers(&script, options)["memory"][0];
        let sizes = |list: &str| {
            Value::from_iter(
                host[list].as_array().unwrap().iter().map(|a| json!([a["name"], a["bytes"]])),
            )
        };
        assert_eq!((&host["peak_bytes"], &host["peak_time_ns"]), (&json!(105), &json!(4)));
        assert_eq!(sizes("live_at_peak"), json!([["big", 100], ["leak", 5]]));
        assert_eq!(sizes("unfreed"), json!([["late", 7], ["leak", 5]]));
    }
}

#[test]
fn a_scratch_pool_of_kokkos_counts_towards_the_peak_but_is_no_leak() {
    let Pair { mut script, tracks: [thread, _], .. } = Pair::new();
    let labels = ["Kokkos::OpenMP::scratch_mem", "Kokkos::InternalScratchSpace", "my scratch"];
    labels.iter().for_each(|label| script.allocation(thread, 1, Role::KokkosAllocate, label, 10));
    let host = &answers(&script, "")["memory"][0];
    assert_eq!((&host["peak_bytes"], &host["exact"]), (&json!(30), &json!(true)));
    assert_eq!(host["unfreed"], json!([{ "name": "my scratch", "count": 1, "bytes": 10 }]));

    script.metadata.push(("memory.incomplete".into(), MetaValue::Integer(1)));
    assert_eq!(answers(&script, "")["memory"][0]["exact"], false);
}

#[test]
fn uneven_tasks_get_advice_on_tasks() {
    let mut pair = Pair::new();
    let worker = pair.tracks[1];
    let Pair { script, tracks, .. } = &mut pair;
    let names = [Role::Parallel, Role::ImplicitTask, Role::ImplicitBarrier]
        .map(|role| script.name(role, &format!("{role:?} f a.c:5")));
    for (index, track) in (0..).zip(*tracks) {
        let team = [Detail::Team(Team { instance: 1, primary: tracks[0], index, size: 2 })];
        let names = &names[usize::from(index)..];
        names.iter().for_each(|name| script.event(track, 0, Phase::Begin, *name, &team));
        let length = if track == worker { 50 * MS } else { 5 * MS };
        script.span(track, (0, length), Role::Task, "task f a.c:9", &[]);
        names.iter().rev().for_each(|name| script.event(track, 50 * MS, Phase::End, *name, &[]));
    }
    let answers = answers(&pair.script, "");
    assert_eq!(kinds(&answers), ["imbalance"]);
    assert!(answers["findings"][0]["advice"].as_str().unwrap().contains("longest tasks"));
}

#[test]
fn time_in_mpi_is_listed_by_site_and_is_not_useful() {
    let mut script = Script::default();
    let thread = script.thread(ThreadRole::Program, &[]);
    let bytes = |bytes| [Detail::Number(Arg::Bytes, bytes)];
    for at in [0, 10 * MS] {
        script.span(thread, (at, at + 5 * MS), Role::MpiSend, "MPI_Send f a.c:1", &bytes(100));
    }
    let wait = script.name(Role::MpiWait, "MPI_Waitall f a.c:2");
    let message = script.name(Role::MpiMessage, "message");
    script.event(thread, 20 * MS, Phase::Begin, wait, &[]);
    for size in [3, 4] {
        script.event(thread, 60 * MS, Phase::Instant, message, &bytes(size));
    }
    script.event(thread, 60 * MS, Phase::End, wait, &[]);
    let polls = [Detail::Number(Arg::Count, 1_000), Detail::Number(Arg::TotalNs, 20 * MS as i64)];
    script.span(thread, (60 * MS, 100 * MS), Role::MpiTest, "MPI_Test f a.c:3", &polls);

    let sites = |answers: &Value| {
        let sites = answers["mpi"]["sites"].as_array().unwrap().iter();
        Value::from_iter(sites.map(|s| json!([s["line"], s["count"], s["total_ns"], s["bytes"]])))
    };
    let whole = answers(&script, "");
    assert_eq!(
        sites(&whole),
        json!([[2, 1, 40 * MS, 7], [3, 1_000, 20 * MS, 0], [1, 2, 10 * MS, 200]])
    );
    assert_eq!(whole["efficiency"]["parallel_efficiency"], 0.3);
    assert_eq!(whole["efficiency"]["processes"][0]["mpi_ns"], 70 * MS);
    assert_eq!(whole["efficiency"]["waits"], json!([]));
    assert_eq!(sites(&answers(&script, "--from 1ms --match Send")), json!([[1, 1, 9 * MS, 100]]));
}

#[test]
fn a_thread_that_is_in_mpi_while_the_others_work_is_no_imbalance() {
    let mut pair = Pair::new();
    let [primary, worker] = pair.tracks;
    let script = &mut pair.script;
    let names = [Role::Parallel, Role::ImplicitTask].map(|role| script.name(role, "f a.c:5"));
    for (index, track) in [(0, primary), (1, worker)] {
        let team = [Detail::Team(Team { instance: 0, primary, index, size: 2 })];
        let names = &names[usize::from(index)..];
        names.iter().for_each(|name| script.event(track, 0, Phase::Begin, *name, &team));
        if track == primary {
            script.span(track, (0, 40 * MS), Role::MpiWait, "MPI_Wait f a.c:6", &[]);
        }
        script.span(track, (40 * MS, 40 * MS), Role::Barrier, "barrier f a.c:7", &[]);
        names.iter().rev().for_each(|name| script.event(track, 40 * MS, Phase::End, *name, &[]));
    }
    let answers = answers(script, "");
    assert_eq!(answers["efficiency"]["parallel_efficiency"], 0.5);
    assert_eq!(kinds(&answers), [""; 0]);
}

#[test]
fn a_kokkos_round_trip_has_no_kernel_between() {
    for (kernel_between, expected) in [(false, &["round_trip"][..]), (true, &[])] {
        let Pair { mut script, tracks: [thread, _], .. } = Pair::new();
        for step in 0..5 {
            let at = |offset: u64| ((step * 4 + offset) * MS, (step * 4 + offset + 1) * MS);
            let mut copy = |offset, [src, dest]: [(&str, u64); 2]| {
                let details = [
                    script.text(Arg::SrcSpace, src.0),
                    script.text(Arg::DestSpace, dest.0),
                    Detail::Address(Arg::Src, src.1),
                    Detail::Address(Arg::Dest, dest.1),
                    Detail::Number(Arg::Bytes, 2_000_000),
                ];
                script.span(thread, at(offset), Role::KokkosCopy, "deep_copy", &details);
                if offset == 0 && kernel_between {
                    script.span(thread, at(1), Role::KokkosFor, "on the host", &[]);
                }
            };
            copy(0, [("Cuda", 1), ("Host", 2)]);
            copy(2, [("Host", 2), ("Cuda", 1)]);
            script.span(thread, at(3), Role::KokkosFor, "step", &[]);
        }
        let answers = answers(&script, "");
        assert_eq!(kinds(&answers), expected);
        let back = &answers["transfers"]["directions"][0];
        assert_eq!((&back["direction"], &back["gb_per_s"]), (&json!("Cuda to Host"), &json!(2.0)));
    }
}

#[test]
fn overlapping_streams_keep_a_gpu_busy_once() {
    let Pair { mut script, tracks: [thread, _], .. } = Pair::new();
    let [one, other] = [1, 2].map(|stream| script.track(TrackKind::Device { device: 0, stream }));
    script.span(thread, (0, 1), Role::KokkosFor, "axpy", &[Detail::Flag(Arg::LaunchOnly)]);
    script.span(one, (10, 50), Role::GpuKernel, "axpy", &[]);
    script.span(other, (40, 60), Role::GpuKernel, "dot", &[]);
    script.span(other, (75, 100), Role::GpuCopy, "copy", &[]);
    let answers = answers(&script, "");
    let gpu = &answers["efficiency"]["gpus"][0];
    assert_eq!((&gpu["busy_share"], &gpu["kernel_ns"]), (&json!(0.75), &json!(50)));
    let seen = |at: usize| {
        json!([answers["regions"][at]["category"], answers["regions"][at]["launch_only"]])
    };
    assert_eq!([seen(0), seen(3)], [json!(["gpu.kernel", false]), json!(["kokkos.kernel", true])]);
}

#[test]
fn coverage_stays_exact_beyond_what_it_remembers() {
    let mut coverage = coverage::Coverage::default();
    for block in 0..40 {
        for offset in [0, 2] {
            let begins = (0..5_000).map(|at| (block * 5_000 + at) * 10 + offset);
            begins.for_each(|begin| coverage.add(Nanos(begin), Nanos(begin + 3)));
        }
    }
    assert_eq!(coverage.total(), 40 * 5_000 * 5);
}

#[test]
fn any_label_stays_text_and_fits() {
    let label = format!("=cmd|\"a;b\",\n\u{1b}[2J{}", "漢字 ".repeat(60));
    let mut pair = Pair::new();
    pair.region(&[[10 * MS, 30 * MS]], idle);
    pair.script.span(pair.tracks[0], (30 * MS, 31 * MS), Role::User, &label, &[]);
    let mut report = report(&Synthetic(vec![pair.script], 9), "");

    let (mut csv, mut stacks) = (Vec::new(), Vec::new());
    report.write_csv(&mut csv).unwrap();
    report.write_stacks(&mut stacks).unwrap();
    assert!(String::from_utf8(csv).unwrap().contains("\n\"'=cmd|\"\"a;b\"\",\\n\\u{1b}[2J漢字"));
    assert!(String::from_utf8(stacks).unwrap().contains("\n=cmd|\"a:b\",\\n\\u{1b}[2J漢字"));

    report.tree = None;
    console::set_colors_enabled(false);
    for width in [60, 80, 120] {
        let (page, partial) = (Page::of_width(width, 10), Caveats { complete: false, ..WHOLE });
        let text = report.on_page(&partial, &Selection::default(), page);
        assert!(text.starts_with("The trace is incomplete") && !text.contains('\u{1b}'), "{text}");
        assert!(text.lines().all(|line| console::measure_text_width(line) <= width), "{text}");
    }
}
