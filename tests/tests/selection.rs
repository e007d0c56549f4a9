//! The selection options, on a real recording as Perfetto reads it.

use otrace_tests::{Build, Scratch, Span, Timeline};

fn recorded() -> Scratch {
    let scratch = Scratch::new();
    scratch.record(&[], Build::clang("planted/phases.c").done()).arg("100").succeeds();
    scratch
}

fn select(scratch: &Scratch, options: &[&str]) -> Timeline {
    scratch.otrace(&["convert", "run.bin", "-o", "part.pftrace"]).args(options).succeeds();
    Timeline::load(scratch.join("part.pftrace"))
}

fn places<'a>(spans: impl IntoIterator<Item = &'a Span>) -> Vec<(i64, i64, &'a str)> {
    let mut places = Vec::from_iter(spans.into_iter().map(|s| (s.start, s.end(), s.name.as_str())));
    places.sort();
    places
}

#[test]
fn a_window_clips_spans_and_keeps_their_parents() {
    let scratch = recorded();
    let whole = scratch.timeline("run.bin");
    let from = whole.only("solve").start + whole.only("solve").duration / 2;
    let to = from + 1_000_000;
    let window = ["--from", &format!("{from}ns"), "--to", &format!("{to}ns")];
    let part = select(&scratch, &window);

    let touching = whole.spans.iter().filter(|span| span.start <= to && span.end() >= from);
    let mut expected = places(touching);
    expected.iter_mut().for_each(|span| *span = (span.0.max(from), span.1.min(to), span.2));
    expected.sort();
    assert_eq!(places(&part.spans), expected);
    let parent = part.parent(part.only("parallel")).unwrap();
    assert!(parent.name == "solve" && parent.arg("clipped") == true, "{parent:?}");

    let report = scratch.otrace(&["report", "run.bin", "--json"]).args(window).succeeds().json();
    assert_eq!(report["duration_ns"], 1_000_000);
    assert_eq!(report["efficiency"]["serial_fraction"], 0.0);
}

#[test]
fn filters_combine() {
    let scratch = recorded();
    let whole = scratch.timeline("run.bin");
    let main = whole.only("solve").tid;
    let expected = whole.spans.iter().filter(|span| {
        span.tid == main
            && span.duration >= 50_000_000
            && span.category.starts_with("omp.")
            && !span.name.starts_with("parallel")
    });
    let options =
        "--threads 0 --min-duration 50ms --categories omp --exclude ^parallel --match main";
    let part = select(&scratch, &Vec::from_iter(options.split(' ')));
    assert_eq!(places(&part.spans), places(expected));
    assert!(!part.spans.is_empty());
}

#[test]
fn a_selection_that_leaves_nothing_says_so() {
    let scratch = recorded();
    for command in ["convert", "report"] {
        let with = |options: &[&str]| scratch.otrace(&[command, "run.bin"]).args(options);
        for [option, value] in [["--from", "3600s"], ["--match", "'sovle'"], ["--threads", "9"]] {
            with(&[option, value.trim_matches('\'')])
                .succeeds()
                .says(&format!("matches {option} {value}"));
        }
        with(&["--ranks", "3"]).exits(1).says("only rank 0");
        with(&["--from", "2s", "--to", "1s"]).exits(2).says("--to must be later");
        with(&["--categories", "omp.barrier"]).exits(2).says("omp.sync");
    }
}
