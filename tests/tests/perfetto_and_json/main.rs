//! Perfetto's own trace processor reads back what the Perfetto and JSON writers were given.

mod command;
mod model;
mod protos;

use std::fs;

use model::{LABELS, Model, Shown};
use otrace_tests::{Scratch, Span, Timeline, Value, json};
use otrace_timeline::Batch;
use otrace_viewer_export::json::JsonWriter;
use otrace_viewer_export::perfetto::PerfettoWriter;
use otrace_viewer_export::{Compression, Writer};

/// Interleaves the processes' batches.
fn write(processes: &[Vec<Batch>], mut writer: impl Writer) {
    for turn in 0..processes.first().map_or(0, Vec::len) {
        for batches in processes {
            writer.steps().pass(batches[turn].clone()).unwrap();
        }
    }
    writer.finish().unwrap();
}

fn as_perfetto(processes: &[Vec<Batch>], compression: Compression) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(processes, PerfettoWriter::new(&mut bytes, compression).unwrap());
    bytes
}

fn as_json(processes: &[Vec<Batch>], compression: Compression) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(processes, JsonWriter::new(&mut bytes, compression).unwrap());
    bytes
}

fn shown(span: &Span) -> Shown {
    let argument = |(name, value): (&String, &Value)| {
        let value = match (name.as_str(), value.as_u64()) {
            ("src" | "dest", Some(address)) => json!(format!("{address:#x}")),
            _ => value.clone(),
        };
        (name.clone(), value.to_string())
    };
    let row = [span.thread.as_str(), span.track.as_str()].into_iter().filter(|s| !s.is_empty());
    Shown {
        process: span.process.clone(),
        row: row.collect::<Vec<_>>().join(": "),
        start: span.start,
        duration: span.duration,
        name: span.name.clone(),
        category: span.category.clone(),
        depth: (span.duration > 0).then_some(span.depth),
        args: span.args.iter().map(argument).collect(),
    }
}

#[track_caller]
fn assert_same<T: Ord + std::fmt::Debug>(mut found: Vec<T>, mut expected: Vec<T>) {
    found.sort();
    expected.sort();
    assert!(expected.len() > 100);
    found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected));
    assert_eq!(found.len(), expected.len());
}

/// Requires that `bytes` hold the model, and answers further queries about them.
fn reads_back<const N: usize>(model: &Model, bytes: &[u8], queries: [&str; N]) -> [Vec<Value>; N] {
    let scratch = Scratch::new();
    fs::write(scratch.join("trace"), bytes).unwrap();
    let (timeline, answers) = Timeline::load_and_query(scratch.join("trace"), queries);

    let spans: Vec<Shown> = timeline.spans.iter().map(shown).collect();
    assert_same(spans.iter().collect(), model.spans.iter().collect());
    assert_same(
        timeline.flows.iter().map(|(from, to)| (&spans[*from], &spans[*to])).collect(),
        model.arrows.iter().map(|(from, to)| (&model.spans[*from], &model.spans[*to])).collect(),
    );
    assert!(timeline.samples.iter().all(|sample| sample.counter.starts_with("memory")));
    assert_same(
        timeline.samples.iter().map(|sample| (sample.time, sample.value.to_bits())).collect(),
        model.samples.iter().map(|(time, value)| (*time, value.to_bits())).collect(),
    );
    answers
}

#[test]
fn perfetto_reads_back_with_its_metadata_units_and_source_lines() {
    let model = Model::new();
    let [metadata, units, lines, marks, clock] = reads_back(
        &model,
        &as_perfetto(&model.processes, Compression::None),
        [
            "select coalesce(int_value, str_value) as value from metadata
             where name glob 'cr-*rank 1 *' order by name",
            "select distinct unit from counter_track",
            "select distinct extract_arg(arg_set_id, 'source.file_name') || ':' ||
             extract_arg(arg_set_id, 'source.line_number') as at from slice where category = 'omp.work'",
            "select distinct ts from clock_snapshot",
            "select to_realtime(5) as at",
        ],
    );
    let metadata: Vec<_> = metadata.iter().map(|row| row["value"].clone()).collect();
    assert_eq!(metadata, [json!("0.25"), json!(LABELS[1]), json!(-3), json!(1)]);
    assert_eq!(units, [json!({"unit": "bytes"})]);
    assert_eq!(lines, [json!({"at": "/src/cg.c:42"})]);
    assert_eq!(marks, [json!({"ts": 0})]);
    assert_eq!(clock, [json!({"at": 1_700_000_000_123_456_794u64})]);
}

#[test]
fn compressed_pieces_concatenate_into_the_whole() {
    let model = Model::new();
    let pieces =
        [2..3, 0..0, 0..2].map(|ranks| as_perfetto(&model.processes[ranks], Compression::Gzip));
    reads_back(&model, &pieces.concat(), []);
}

#[test]
fn json_reads_back_and_gunzips_to_the_same() {
    let model = Model::new();
    let (plain, packed) = (
        as_json(&model.processes, Compression::None),
        as_json(&model.processes, Compression::Gzip),
    );
    reads_back(&model, &packed, []);

    let scratch = Scratch::new();
    fs::write(scratch.join("a.json.gz"), packed).unwrap();
    let unpacked = scratch.command("gzip").args(["-dc", "a.json.gz"]).succeeds();
    assert!(unpacked.stdout.as_bytes() == plain);
    let second = &unpacked.json()["metadata"]["processes"][1];
    assert_eq!((&second["rank"], &second["host"]), (&json!(1), &json!("node1")));
    assert_eq!(second["metadata"]["dt"], 0.25);
}

#[test]
fn a_piece_with_no_process_still_opens() {
    let scratch = Scratch::new();
    for bytes in [as_perfetto(&[], Compression::None), as_json(&[], Compression::None)] {
        fs::write(scratch.join("trace"), bytes).unwrap();
        assert_eq!(Timeline::load(scratch.join("trace")).spans, []);
    }
}
