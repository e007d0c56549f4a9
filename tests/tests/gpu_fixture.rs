//! The converter on real device records: `programs/gpu/streams.cpp` as an NVIDIA H100 ran it.

use std::collections::{BTreeMap, BTreeSet};

use otrace_tests::{Otf2, Scratch, Timeline, root};

/// What the program printed: the length of its last kernel by CUDA's events.
const BY_EVENTS_NS: f64 = 10_015_968.0;

fn with_fixture() -> Scratch {
    let scratch = Scratch::new();
    std::fs::copy(root().join("tests/fixtures/h100.bin"), scratch.join("run.bin")).unwrap();
    scratch
}

#[test]
fn perfetto_and_json_tie_each_kernel_to_its_launch() {
    let scratch = with_fixture();
    for output in ["run.pftrace", "run.json"] {
        let timeline = Timeline::load(scratch.convert("run.bin", output));
        let mut launches = [timeline.of("kokkos.kernel"), timeline.of("kokkos.copy")].concat();
        launches.retain(|span| span.args.contains_key("launch_only"));
        assert_eq!(launches.len(), 14 + 3, "{output}");
        for launch in launches {
            let arrows = timeline.flows.iter().filter(|flow| flow.0 == launch.index);
            let work: Vec<_> = arrows.map(|flow| &timeline.spans[flow.1]).collect();
            assert!(!work.is_empty(), "{output}: {launch:?}");
            for work in work {
                assert!(work.name == launch.name && work.start > launch.start, "{work:?}");
            }
        }
        assert!(timeline.spans.iter().all(|span| !span.args.contains_key("suspect_time")));

        let on_device = |name: &str| -> Vec<_> {
            timeline.of("gpu.kernel").into_iter().filter(|span| span.name == name).collect()
        };
        for (interior, boundary) in on_device("interior").into_iter().zip(on_device("boundary")) {
            assert_ne!(interior.track_id, boundary.track_id);
            assert!(interior.start < boundary.end() && boundary.start < interior.end());
        }
        let known = on_device("known length")[0];
        assert!((known.duration as f64 / BY_EVENTS_NS - 1.0).abs() < 0.02, "{known:?}");
        assert!(known.arg("kernel").as_str().unwrap().starts_with("void Kokkos::Impl::cuda_"));

        let mut copies = timeline.of("gpu.copy");
        copies.retain(|copy| copy.name.starts_with("deep_copy"));
        assert_eq!(copies.len(), 3);
        for copy in copies {
            assert_eq!(copy.arg("direction"), "device to host");
            assert_eq!(copy.arg("bytes"), 32 << 20);
            let rate = f64::from(32 << 20) / copy.duration as f64;
            assert!((copy.arg("gb_per_s").as_f64().unwrap() - rate).abs() < 1e-6, "{copy:?}");
        }
    }
}

#[test]
fn otf2_has_a_location_for_each_stream_and_both_ends_of_each_arrow() {
    let scratch = with_fixture();
    scratch.convert("run.bin", "run.otf2");
    let archive = Otf2::load(&scratch, "run.otf2");
    let stream = archive.location("GPU 0 stream 15");
    assert_eq!(stream.definition["type"], "GPU");
    let names: Vec<_> = stream.spans.iter().map(|span| span.name.as_str()).collect();
    assert_eq!(names, ["boundary", "deep_copy field on host", "unpack halo"].repeat(3));

    let mut arrows: BTreeMap<&str, BTreeSet<u64>> = BTreeMap::new();
    for event in archive.locations.iter().flat_map(|location| &location.events) {
        if let Some(end) = event["parameter"].as_str() {
            arrows.entry(end).or_default().insert(event["value"].as_u64().unwrap());
        }
    }
    assert_eq!((arrows["flow_in"].len(), &arrows["flow_in"]), (24, &arrows["flow_out"]));
}

#[test]
fn the_report_gives_a_kernel_its_time_on_the_device() {
    let report = with_fixture().otrace(&["report", "run.bin", "--json"]).succeeds().json();
    let mut regions = report["regions"].as_array().unwrap().iter();
    let interior =
        regions.find(|it| it["name"] == "interior" && it["category"] == "gpu.kernel").unwrap();
    assert_eq!(interior["count"], 3);
    assert!((interior["total_ns"].as_f64().unwrap() / 6e6 - 1.0).abs() < 0.01, "{interior}");
}
