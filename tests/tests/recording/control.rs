//! Pausing and resuming, and `otrace.h`.

use otrace_tests::{Build, Scratch, Span};

use crate::traced::{printed, trace, with_clipping};

#[test]
fn omp_control_tool_clips_whatever_is_open() {
    let run = trace(&[], &Build::clang("recording/control.c").done(), |run| run);
    // The tool ignores a command that it does not know, and a start after the end.
    assert_eq!(run.ran.stdout, "0 0 0 0 0 0 0 1 0 1 ");
    run.assert_thread(
        "main",
        with_clipping,
        "
        parallel @before
          implicit task @before
            implicit barrier @before
        parallel @left ~
          implicit task @left ~
        parallel @entered ~
          implicit task @entered ~
            implicit barrier @entered
        init lock :36
        parallel @locking ~
          implicit task @locking ~
            create task @task
            task @task ~
              wait lock @first
        parallel @locking ~
          implicit task @locking ~
            task @task ~
            implicit barrier @locking
        parallel @last ~
          implicit task @last ~",
    );
    let pauses = run.all("paused");
    assert_eq!(pauses.len(), 3);
    assert!(run.one("parallel @before").covers(run.on("OpenMP worker", "implicit task @before")));
    let (holds, wait) = (run.all("hold lock @first"), run.one("wait lock @second"));
    assert_eq!([holds[0].end(), holds[1].start], [pauses[2].start, pauses[2].end()]);
    assert!(wait.start == pauses[2].end() && wait.arg("clipped") == true);

    let info = run.scratch.info("run.bin");
    assert!(info["complete"] == true && info["processes"][0]["ending"] == "request", "{info}");
    let flushed = run.scratch.otrace(&["dump", "flushed"]).succeeds().stdout;
    // The region inside the pause stays in the file if the ring is drained while it is open.
    assert!(matches!(flushed.matches("ParallelEnd").count(), 4 | 5), "{flushed}");
}

#[test]
fn thousands_of_pauses_leave_every_span_in_its_place() {
    let run = trace(&[], &Build::clang("recording/flicker.c").done(), |run| run);
    let (pauses, regions) = (run.timeline.named("paused"), run.timeline.of("omp.parallel"));
    assert_eq!(pauses.len(), 3000);
    let regions: Vec<_> = regions.into_iter().filter(|region| region.depth == 1).collect();
    for span in run.timeline.spans.iter().filter(|span| span.category != "otrace") {
        let next = pauses.get(pauses.partition_point(|pause| pause.end() <= span.start));
        assert!(next.is_none_or(|pause| span.end() <= pause.start), "{span:#?} is in {next:#?}");
        assert!(!span.unfinished(), "{span:#?}");

        let parent = run.timeline.parent(span).map_or("", |parent| &parent.category);
        let allowed: &[&str] = match &*span.category {
            "user" => &[""],
            "omp.parallel" => &["user", "omp.task"],
            "omp.implicit_task" => &["omp.parallel", ""],
            "omp.work" | "omp.sync" => &["omp.implicit_task"],
            "omp.mutex" => &["omp.work", ""],
            "omp.task" => &["omp.sync", "omp.work", "omp.task"],
            _ => &["omp.work", "omp.task"],
        };
        assert!(allowed.contains(&parent), "{span:#?} is inside {parent:?}");
        let around = |region: &&Span| region.start <= span.start;
        let region = regions[..regions.partition_point(around)].last();
        let is_inside = region.is_some_and(|region| region.covers(span));
        assert!(is_inside || span.category == "user", "{span:#?} outlasts {region:#?}");
    }
}

#[test]
fn paused_events_stay_out_of_the_file() {
    let scratch = Scratch::new();
    let record = scratch.record(&[], Build::clang("recording/flicker.c").done());
    // On a busy machine, threads that spin would take a time slice for every step.
    record.arg("once").env("OMP_WAIT_POLICY", "passive").succeeds();
    // The pause has 500 steps of some 40 events. What is open when a ring is drained must be kept.
    let events = scratch.info("run.bin")["events"].as_u64().unwrap();
    assert!((60..2000).contains(&events), "{events}");
}

#[test]
fn ranges_marks_and_counters_follow_pauses() {
    let run = trace(&["--paused"], &Build::plain("recording/api.c").done(), |run| run);
    assert_eq!(printed(&run.ran, "errno"), "42");
    let expected = "
        outer ~
          inner ~
            seen
        outer ~
          later ~";
    run.assert_thread("main", with_clipping, expected);
    assert_eq!([run.timeline.of("user").len(), run.all("paused").len()], [5, 2]);
    assert_eq!(run.timeline.counter("residual"), [4.0, 0.5]);
    assert!(!run.scratch.otrace(&["dump", "run.bin"]).succeeds().stdout.contains("unseen"));
}

#[test]
fn the_header_suits_every_dialect_and_needs_no_recorder() {
    let scratch = Scratch::new();
    let source = otrace_tests::programs().join("recording/api.c");
    let dialects = [("gcc", "c", "c89"), ("clang-22", "c", "c23")];
    let dialects =
        dialects.into_iter().chain([("gcc", "c++", "c++98"), ("clang-22", "c++", "c++23")]);
    for (compiler, language, standard) in dialects {
        (scratch.command(compiler).args(["-x", language, &format!("-std={standard}")]))
            .args(["-O2", "-Wall", "-Wextra", "-pedantic", "-Werror", "-o", "api", "-I"])
            .args([&otrace_tests::root().join("include"), &source])
            .succeeds();
        for library in ["", "/no/such/libotrace.so", "libm.so.6"] {
            let ran = scratch.command("./api").env("OTRACE_LIBRARY", library).succeeds();
            assert_eq!([ran.stdout, ran.stderr], ["errno=42\n", ""]);
        }
        assert_eq!(scratch.files(), ["api"]);
        let recorded = Scratch::new();
        recorded.record(&[], scratch.join("api")).succeeds();
        assert!(recorded.otrace(&["dump", "run.bin"]).succeeds().stdout.contains("\"seen\""));
    }
}
