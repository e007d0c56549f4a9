//! `--max-spans`, on a real recording as Perfetto reads it.

use std::fs;

use otrace_tests::{Build, Scratch, Span, Timeline};

#[test]
fn an_overview_fits_and_accounts_for_every_span() {
    let scratch = Scratch::new();
    scratch.record(&[], Build::clang("planted/phases.c").done()).arg("200").succeeds();
    let convert =
        |most| scratch.otrace(&["convert", "run.bin", "-o", "small.pftrace", "--max-spans", most]);
    let whole = scratch.timeline("run.bin");
    convert("100").succeeds().says("are folded");
    let small = Timeline::load(scratch.join("small.pftrace"));

    assert!(whole.spans.len() > 2_000 && small.spans.len() <= 100, "{}", small.outline());
    let stands_for = |span: &Span| match span.category.as_str() {
        "otrace" => span.arg("count").as_u64().unwrap(),
        _ => 1,
    };
    assert_eq!(small.spans.iter().map(stands_for).sum::<u64>(), whole.spans.len() as u64);
    assert_eq!(small.only("solve").duration, whole.only("solve").duration);
    for span in &whole.spans {
        assert!(
            small.spans.iter().any(|shown| shown.tid == span.tid && shown.covers(span)),
            "{span:?}"
        );
    }

    convert("1").exits(1).says("too few for 2 tracks");
    assert!(!convert("1M").succeeds().stderr.contains("overview"));
    let [fitting, plain] =
        ["small.pftrace", "timeline.pftrace"].map(|file| fs::read(scratch.join(file)).unwrap());
    assert!(fitting == plain, "a run that fits is left as it is");
}
