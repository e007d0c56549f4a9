//! Many chunks, names and locations.

use std::env;

use otrace_tests::{Scratch, otf2_print};
use otrace_timeline::*;
use otrace_viewer_export::Writer;
use otrace_viewer_export::otf2::Otf2Writer;

use crate::sketch::{Sketch, contents, read_back, write};

const CHUNK: usize = 256 << 10;

/// Span `n` of each thread starts at `10 * n`, and is called `n % names`.
fn many_spans(rank: u32, threads: u32, spans: u64, names: u64) -> Sketch {
    let mut s = Sketch::new(rank);
    let threads: Vec<_> = (0..threads).map(|index| s.thread(index)).collect();
    for n in 0..spans {
        for &thread in &threads {
            let count = [Detail::Number(Arg::Count, n as i64)];
            s.span(
                thread,
                10 * n,
                Role::User,
                &(n % names).to_string(),
                &count[..usize::from(n % 3 == 0)],
            );
        }
    }
    s
}

/// The events that `otf2-print` shows of one location's, after checking its chunks' headers.
fn events_printed(scratch: &Scratch, location: u64) -> Vec<String> {
    let printed = otf2_print(scratch, &["--location", &location.to_string(), "run.otf2"]);
    let events = printed.lines().filter(|line| line.contains(&format!(" {location}  ")));
    let events: Vec<_> =
        events.map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    // Readers seek by these numbers.
    let mut before = 0;
    for chunk in std::fs::read(scratch.join(format!("run/{location}.evt"))).unwrap().chunks(CHUNK) {
        let number = |at: usize| u64::from_le_bytes(chunk[at..at + 8].try_into().unwrap());
        assert_eq!(number(2), before + 1);
        assert_eq!(events[before as usize].split(' ').nth(2), Some(&*number(19).to_string()));
        before = number(10);
    }
    assert_eq!(before as usize, events.len());
    events
}

#[test]
fn a_location_spans_many_chunks() {
    let archive = read_back(many_spans(0, 1, 30_000, 300).batches(701));
    let spans = archive.spans().map(|span| (span.start, span.end, span.name.clone()));
    assert!(spans.eq((0..30_000).map(|n| (10 * n, 10 * n + 1, (n % 300).to_string()))));
}

#[test]
fn definitions_span_many_chunks_and_need_a_larger_chunk() {
    let scratch = Scratch::new();
    write(&scratch.join("run.otf2"), many_spans(0, 1, 50_000, 50_000).batches(50_000)).unwrap();
    assert!(scratch.join("run/0.def").metadata().unwrap().len() > CHUNK as u64);
    let last = events_printed(&scratch, 0).pop().unwrap();
    assert_eq!(last, "LEAVE 0 499991 Region: \"49999\" <49999>");
}

#[test]
fn one_event_can_have_more_arrows_than_a_chunk_holds() {
    let mut s = Sketch::new(0);
    let thread = s.thread(0);
    let arrows: Vec<_> = (0..65_535).map(|id| Detail::FlowOut(FlowId(id))).collect();
    s.span(thread, 5, Role::Task, "hub", &arrows);
    let scratch = Scratch::new();
    write(&scratch.join("run.otf2"), s.batches(2)).unwrap();
    assert_eq!(events_printed(&scratch, 0).len(), 65_537);
}

#[test]
fn events_that_are_written_early_to_save_memory_are_kept() {
    // Together the threads hold more than the writer buffers, and only some have their file open.
    let scratch = Scratch::new();
    write(&scratch.join("run.otf2"), many_spans(0, 500, 1_500, 3).batches(60_000)).unwrap();
    for location in [0, 499] {
        assert_eq!(events_printed(&scratch, location).len(), 3_000);
    }
}

#[test]
fn thousands_of_locations_need_few_open_files() {
    if let Some(anchor) = env::var_os("ANCHOR") {
        let ranks: Vec<_> = (0..400).map(|rank| many_spans(rank, 5, 2, 2).batches(10)).collect();
        let interleaved = (0..3).flat_map(|n| ranks.iter().map(move |batches| batches[n].clone()));
        return write(anchor.as_ref(), interleaved).unwrap();
    }
    let scratch = Scratch::new();
    let limited = r#"ulimit -n 100; ANCHOR=run.otf2 "$0" thousands_of_locations"#;
    scratch.command("bash").args(["-c", limited]).arg(env::current_exe().unwrap()).succeeds();
    assert_eq!(contents(&scratch.join("run")).len(), 2 * 2_000);
    assert_eq!(events_printed(&scratch, 1_999).len(), 4);
}

#[test]
fn the_order_in_which_jobs_run_changes_no_byte() {
    let batches = [0, 1].map(|rank| many_spans(rank, 3, 500, 40).batches(100)).concat();
    let [in_order, reversed] = [Scratch::new(), Scratch::new()];
    write(&in_order.join("run.otf2"), batches.clone()).unwrap();

    let mut writer = Otf2Writer::create(&reversed.join("run.otf2")).unwrap();
    let mut steps = writer.steps();
    let jobs: Vec<_> = batches.into_iter().map(&mut steps.plan).collect();
    let pieces: Vec<_> = jobs.into_iter().rev().map(|job| job()).collect();
    pieces.into_iter().rev().for_each(|encoded| (steps.append)(encoded).unwrap());
    drop(steps);
    writer.finish().unwrap();
    assert!(contents(in_order.path()) == contents(reversed.path()));
}
