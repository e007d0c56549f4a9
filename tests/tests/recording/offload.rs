//! Target constructs, on libomptarget's host devices.

use otrace_tests::{Build, Span, Value, json};

use crate::traced::{short, trace, trace_unchanged};

#[track_caller]
fn assert_moves(span: &Span, expected: Value) {
    let names = ["bytes", "src", "src_device", "dest", "dest_device"];
    assert_eq!(json!(names.map(|name| span.arg(name))), expected, "{}", span.name);
    assert_eq!(span.category, "omp.data");
}

#[test]
fn data_operations_have_the_bytes_and_addresses_that_the_program_saw() {
    let run = trace(&[], &Build::offload("recording/offload.c").done(), |run| run);
    let constructs = [run.timeline.of("omp.target"), run.timeline.of("omp.submit")].concat();
    let expected = [
        "target enter data @enter",
        "target @kernel",
        "target update @update",
        "target exit data @exit",
        "submit @kernel",
    ];
    assert_eq!(constructs.iter().map(|span| short(span)).collect::<Vec<_>>(), expected);
    assert!(constructs[..4].iter().all(|construct| construct.arg("device") == 1));
    let inside = run.timeline.children(run.one("target @kernel"));
    let words = inside.iter().filter(|span| span.duration > 0).map(|span| short(span));
    assert_eq!(
        words.collect::<Vec<_>>().join(", ").replace(" @kernel", ""),
        "alloc, alloc, submit, from device, from device, delete, delete"
    );
    run.assert_lasts(run.one("submit @kernel"), "kernel");
    assert_eq!(run.timeline.of("omp.data").len(), 15);

    let [host, input, out, mirror, block] =
        ["host", "in", "out", "mirror", "block"].map(|name| run.number(name).as_u64().unwrap());
    assert_moves(run.one("alloc @enter"), json!([8000, input, host, mirror, 1]));
    assert_moves(run.one("to device @enter"), json!([8000, input, host, mirror, 1]));
    assert_moves(run.one("from device @update"), json!([40, mirror + 80, 1, input + 80, host]));
    assert_moves(run.one("delete @exit"), json!([8000, mirror, 1, 0, -1]));
    assert_moves(run.one("alloc @alloc"), json!([256, 0, host, block, 2]));
    assert_moves(run.one("to device @memcpy"), json!([64, out, host, block + 16, 2]));
    assert_eq!(run.one("to device @memcpy").depth, 0);
    assert_eq!(run.one("delete @theirs").arg("bytes"), 77);

    let used = |device| run.timeline.counter(&format!("OpenMP device {device} memory"));
    assert_eq!(used(1), [8000.0, 12000.0, 12008.0, 12000.0, 8000.0, 0.0]);
    assert_eq!([used(2), used(3)], [[256.0, 0.0], [77.0, 0.0]]);
    assert_eq!(run.timeline.named("device finalize").len() as u64, host);
    assert!(run.timeline.named("device load").iter().any(|load| load.arg("device") == 2));
    let metadata = run.metadata();
    assert!(metadata["openmp.device.1"].is_string(), "{metadata}");
    assert_eq!(metadata["openmp.callbacks_refused"], "target_map_emi, target_map, device_unload");
}

#[test]
fn target_nowait_shows_helpers_only_while_they_work() {
    let run = trace_unchanged(&[], &Build::offload("cases/target_nowait.c").done(), |run| run);
    assert!(run.ran.status.success());
    assert_eq!(run.timeline.of("omp.target"), [run.on("OpenMP helper", "target :7")]);
    for transfer in ["to device :7", "from device :7"] {
        assert_eq!(run.one(transfer).arg("bytes"), 4);
    }
    let count = |category| run.timeline.of(category).len();
    assert_eq!(["omp.parallel", "omp.implicit_task", "omp.task"].map(count), [0, 0, 1]);
    assert_eq!(run.timeline.of("omp.sync"), [run.on("main", "taskwait :9")]);
    let info = run.scratch.info("run.bin");
    let threads = info["processes"][0]["threads"].as_array().unwrap();
    let is_helper = |thread: &Value| thread["name"].as_str().unwrap().starts_with("OpenMP helper");
    assert!(
        threads.iter().all(|thread| is_helper(thread) || thread["name"] == "main thread"),
        "{threads:#?}"
    );
}
