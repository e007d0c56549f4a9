//! What each part of a timeline becomes.

use otrace_tests::{Otf2, Scratch, Value, json};
use otrace_timeline::*;
use otrace_viewer_export::Writer;
use otrace_viewer_export::otf2::Otf2Writer;

use crate::sketch::{Sketch, lines, read_back};

fn team(instance: u32, primary: TrackId, index: u16, size: u16) -> [Detail; 1] {
    [Detail::Team(Team { instance, primary, index, size })]
}

/// One field of each of a list's items.
fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// Read back whole, and cut into batches of one event and of three, which must make no difference.
fn read_in_any_batches(sketch: &Sketch) -> Otf2 {
    let all = |archive: &Otf2| archive.locations.iter().map(lines).collect::<Vec<_>>();
    let whole = read_back(sketch.batches(usize::MAX));
    for size in [1, 3] {
        assert_eq!(all(&read_back(sketch.batches(size))), all(&whole), "in batches of {size}");
    }
    whole
}

#[test]
fn teams_and_tasks_follow_score_p() {
    let mut s = Sketch::new(0);
    let [t0, t1] = [0, 1].map(|index| s.thread(index));
    let [outer, inner] = [(0, 0), (1, 1)].map(|(creator, serial)| Task { creator, serial });
    s.begin(t0, 1, Role::Parallel, "parallel", &team(9, t0, 0, 4));
    s.begin(t0, 2, Role::ImplicitTask, "share", &team(9, t0, 0, 2));
    let created = [Detail::Task(outer), Detail::FlowOut(FlowId(5))];
    s.instant(t0, 3, Role::TaskCreate, "create", &created);
    s.begin(t1, 3, Role::ImplicitTask, "share", &team(9, t0, 1, 2));
    s.begin(t1, 4, Role::ImplicitBarrier, "barrier", &[]);
    s.begin(t1, 5, Role::Task, "outer", &[Detail::Task(outer), Detail::FlowIn(FlowId(5))]);
    s.begin(t1, 6, Role::Task, "inner", &[Detail::Task(inner)]);
    s.end(t1, 7, &[]);
    s.end(t1, 8, &[Detail::TaskComplete]);
    for (track, time) in [(t1, 9), (t1, 9), (t0, 9), (t0, 10)] {
        s.end(track, time, &[]);
    }
    s.span(t0, 11, Role::Task, "outer", &[Detail::Task(Task { creator: 3, serial: 2 })]);

    let archive = read_in_any_batches(&s);
    assert_eq!(
        lines(archive.location("t0")),
        [
            "1 Enter parallel",
            "1 ThreadFork OPENMP 4",
            "2 ThreadTeamBegin [t0,t1]",
            "2 Enter share",
            "3 Enter create",
            "3 ParameterUnsignedInt flow_out 5",
            "3 ThreadTaskCreate [t0,t1] 0 1",
            "3 Leave create",
            "9 Leave share",
            "9 ThreadTeamEnd [t0,t1]",
            "10 ThreadJoin OPENMP",
            "10 Leave parallel",
            "11 ThreadTaskSwitch [t0] 0 3",
            "11 Enter outer",
            "12 Leave outer",
            "12 ThreadTaskSwitch [t0] 0 0",
        ]
    );
    assert_eq!(
        lines(archive.location("t1")),
        [
            "3 ThreadTeamBegin [t0,t1]",
            "3 Enter share",
            "4 Enter barrier",
            "5 ThreadTaskSwitch [t0,t1] 0 1",
            "5 Enter outer",
            "5 ParameterUnsignedInt flow_in 5",
            "6 ThreadTaskSwitch [t0,t1] 1 2",
            "6 Enter inner",
            "7 Leave inner",
            "7 ThreadTaskSwitch [t0,t1] 0 1",
            "8 Leave outer",
            "8 ThreadTaskComplete [t0,t1] 0 1",
            "8 ThreadTaskSwitch [t0,t1] 1 0",
            "9 Leave barrier",
            "9 Leave share",
            "9 ThreadTeamEnd [t0,t1]",
        ]
    );
}

#[test]
fn nested_teams_have_the_threads_that_joined_them() {
    let mut s = Sketch::new(0);
    let t = [0, 1, 2, 3].map(|index| s.thread(index));
    let teams = [[0, 2], [1, 3], [0, 3], [1, 2], [0, 2], [0, 3]];
    for (instance, members) in (0..).zip(teams) {
        for (index, member) in (0..).zip(members) {
            let joined = team(instance, t[members[0]], index, 2);
            s.span(t[member], 10 * u64::from(instance), Role::ImplicitTask, "share", &joined);
        }
    }
    let archive = read_in_any_batches(&s);
    let comms = archive.definitions["comms"].as_array().unwrap();
    assert_eq!(comms.len(), 4);
    for location in &archive.locations {
        for event in location.events.iter().filter(|event| event["kind"] == "ThreadTeamBegin") {
            let members = teams[event["time"].as_u64().unwrap() as usize / 10];
            assert_eq!(event["thread_team"], json!(members.map(|member| format!("t{member}"))));
        }
    }
}

#[test]
fn threads_that_are_not_selected_keep_their_numbers() {
    let mut s = Sketch::new(0);
    let [t0, _, t2] = [0, 1, 2].map(|index| s.thread(index));
    s.begin(t2, 1, Role::ImplicitTask, "share", &team(0, t0, 2, 3));
    s.span(t2, 2, Role::Task, "task", &[Detail::Task(Task { creator: 1, serial: 0 })]);
    s.end(t2, 4, &[]);
    let archive = read_back(s.batches(2));
    assert_eq!(archive.definitions["comms"], json!([["t0", "thread 1 (no events)", "t2"]]));
}

#[test]
fn locks_transfers_marks_and_counters() {
    let mut s = Sketch::new(0);
    let thread = s.thread(0);
    let lane = s.track("locks", TrackKind::Lane { thread: Some(thread) });
    let stream = s.track("stream 7", TrackKind::Device { device: 1, stream: 7 });
    let memory = s.track("Host", TrackKind::Counter(Unit::Bytes));
    let kernel = Detail::Text(Arg::Kernel, s.process.texts.add("void k<1>()".into()));
    let bytes = Detail::Number(Arg::Bytes, 1 << 40);
    s.span(lane, 1, Role::MutexHold, "hold", &[Detail::Lock { id: 3, order: 4 }]);
    s.span(thread, 1, Role::DataToDevice, "to", &[bytes, Detail::Number(Arg::DestDevice, 1)]);
    s.span(thread, 3, Role::DataFromDevice, "from", &[bytes, Detail::Number(Arg::SrcDevice, 2)]);
    s.instant(thread, 5, Role::User, "mark", &[]);
    let address = Detail::Address(Arg::Src, u64::MAX);
    s.begin(stream, 6, Role::GpuKernel, "k", &[kernel, address, Detail::Address(Arg::Src, 1)]);
    let ending = [
        Detail::Real(Arg::Bandwidth, 1.5),
        Detail::Number(Arg::Device, -1),
        Detail::Flag(Arg::Unfinished),
    ];
    s.end(stream, 7, &ending);
    let name = s.name(Role::Notice, "Host");
    for (time, level) in [(1, 0.0), (2, 1024.5)] {
        s.push(memory, time, Phase::Counter, name, &[Detail::Value(level)]);
    }

    let archive = read_in_any_batches(&s);
    assert_eq!(
        lines(archive.location("t0")),
        [
            "1 Enter to {bytes:1099511627776,dest_device:1}",
            "1 RmaPut [t0,stream 7] 1 1099511627776 0",
            "2 RmaOpCompleteBlocking [t0,stream 7] 0",
            "2 Leave to",
            "3 Enter from {bytes:1099511627776,src_device:2}",
            "3 RmaGet [t0,device 2] 1 1099511627776 0",
            "4 RmaOpCompleteBlocking [t0,device 2] 0",
            "4 Leave from",
            "5 Enter mark {instant:1}",
            "5 Leave mark",
        ]
    );
    let lane = archive.location("t0: locks");
    assert_eq!(lane.definition["lane_of"], "t0");
    assert_eq!(
        lines(lane),
        [
            "1 Enter hold",
            "1 ThreadAcquireLock OPENMP 3 4",
            "2 ThreadReleaseLock OPENMP 3 4",
            "2 Leave hold"
        ]
    );
    assert_eq!(
        lines(archive.location("stream 7")),
        [
            "6 Enter k {kernel:void k<1>(),src:18446744073709551615}",
            "7 Leave k {gb_per_s:1.5,device:-1,unfinished:1}",
        ]
    );
    assert_eq!(
        lines(archive.location("Host")),
        ["1 Metric [Host,bytes,rank 0] [0.0]", "2 Metric [Host,bytes,rank 0] [1024.5]"]
    );

    let scratch = Scratch::new();
    let mut writer = Otf2Writer::create(&scratch.join("run.otf2")).unwrap().threads_only(true);
    for batch in s.batches(3) {
        writer.steps().pass(batch).unwrap();
    }
    writer.finish().unwrap();
    let [thread] = &Otf2::load(&scratch, "run.otf2").locations[..] else {
        panic!("not one location")
    };
    assert_eq!((&thread.spans, thread.events.len()), (&archive.location("t0").spans, 6));
}

#[test]
fn ranks_share_regions_and_form_a_system_tree() {
    let batches = [2, 0, 1].map(|rank| {
        let mut s = Sketch::new(rank);
        let thread = s.thread(0);
        let stream = s.track("stream", TrackKind::Device { device: 0, stream: 0 });
        // Each process numbers the shared name differently.
        (0..rank).for_each(|unused| _ = s.name(Role::User, &unused.to_string()));
        let place = Location { function: "solve".into(), file: "/src/cg.c".into(), line: 42 };
        let (text, full) = ("for solve cg.c:42".into(), Some("in full".into()));
        let name =
            s.process.names.add(Name { text, full, role: Role::Loop, location: Some(place) });
        s.push(thread, 10, Phase::Begin, name, &[]);
        s.push(thread, 20 + u64::from(rank), Phase::End, name, &[]);
        s.span(stream, 10, Role::KokkosFor, "axpy", &[]);
        for counter in ["steps".into(), format!("only {rank}")] {
            let track = s.track(&counter, TrackKind::Counter(Unit::Plain));
            s.push(track, 10, Phase::Counter, name, &[Detail::Value(1.0)]);
        }
        s.batches(1)
    });
    let interleaved = (0..batches[0].len()).flat_map(|n| batches.iter().map(move |b| b[n].clone()));
    let Otf2 { definitions, locations } = read_back(interleaved.chain(Sketch::new(3).batches(1)));

    assert_eq!(definitions["clock"]["timer_resolution"], 1_000_000_000);
    assert_eq!(definitions["clock"]["trace_length"], 22);
    assert_eq!(column(&definitions["nodes"], "name"), json!(["summit", "host0", "host1"]));
    let groups = &definitions["location_groups"];
    assert_eq!(column(groups, "rank"), json!([0, 1, 2, 3, null, null, null]));
    assert_eq!(
        groups[2],
        json!({"name": "rank 2", "location_group_type": "PROCESS", "system_tree_parent": "host1",
            "creating_location_group": null, "pid": 102, "rank": 2, "cluster": "summit", "steps": -3, "dt": 0.5})
    );
    assert_eq!(
        groups[5],
        json!({"name": "rank 1: device 0", "location_group_type": "ACCELERATOR",
            "system_tree_parent": "host0", "creating_location_group": "rank 1"})
    );
    assert_eq!(
        locations[4].definition,
        json!({"name": "t0", "type": "CPU_THREAD", "number_of_events": 2, "group": "rank 1", "id": 4, "pid": 101,
            "tid": 7, "cpus": "0-2,8"})
    );
    assert_eq!(lines(&locations[6]), ["10 Metric [steps,#,rank 1] [1.0]"]);
    assert_eq!(lines(&locations[7]), ["10 Metric [only 1,#,rank 1] [1.0]"]);
    assert_eq!(locations[12].definition["name"], "thread 0 (no events)");
    assert_eq!(column(&definitions["regions"], "paradigm"), json!(["OPENMP", "KOKKOS"]));
    assert_eq!(
        definitions["regions"][0],
        json!({"name": "for solve cg.c:42", "canonical_name": "in full", "description": "omp.work",
            "region_role": "LOOP", "paradigm": "OPENMP", "region_flags": "NONE",
            "source_file": "/src/cg.c", "begin_line_number": 42, "end_line_number": 42})
    );
    assert_eq!(column(&definitions["groups"], "name"), json!(["omp.work", "kokkos.kernel"]));
}

#[test]
fn labels_stay_text() {
    let long = (245..260).chain([4096, 300_000]).map(|length| "x".repeat(length));
    let odd = ["", "\"quoted\" \\", "two\nlines\n", "a\0b", "bad \u{fffd}", "é漢🦀", "%s%n"];
    let labels: Vec<_> = odd.map(String::from).into_iter().chain(long).collect();
    let mut s = Sketch::new(0);
    let thread = s.thread(0);
    for (n, label) in (0..).zip(&labels) {
        let text = Detail::Text(Arg::Label, s.process.texts.add(label.clone()));
        s.span(thread, 2 * n, Role::KokkosRegion, label, &[text]);
    }
    let archive = read_back(s.batches(5));
    assert_eq!(archive.spans().count(), labels.len());
    for (span, label) in archive.spans().zip(labels) {
        let label = label.replace('\0', "\u{fffd}");
        assert_eq!((&span.name, &span.args["label"]), (&label, &json!(label)));
    }
}

#[test]
fn an_event_can_have_every_argument() {
    let mut s = Sketch::new(0);
    let thread = s.thread(0);
    let all: Vec<_> = Arg::ALL.iter().map(|&arg| Detail::Number(arg, i64::MIN)).collect();
    s.span(thread, 0, Role::User, "all", &all);
    let expected = Arg::ALL.iter().map(|arg| (arg.as_str().into(), i64::MIN.into()));
    assert_eq!(read_back(s.batches(2)).locations[0].spans[0].args, expected.collect());
}

#[test]
fn a_process_with_no_events_is_an_archive_too() {
    let archive = read_back(Sketch::new(0).batches(1));
    assert_eq!(lines(&archive.locations[0]), ["0 MeasurementOnOff ON"]);
}
