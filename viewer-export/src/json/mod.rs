//! Chrome's JSON trace format, one event a line.
//!
//! The format has only threads, so lanes and device streams are threads with made-up ids.

mod escape;
mod events;

use std::io::{self, Write};

use foldhash::HashMap;
use serde_json::{Map, Value, json};

use crate::buffer::Buffer;
use crate::stream::{self, Block, BlockWriter, Compression, Tids};
use escape::to_json;
use otrace_timeline::pipeline::{BatchJob, Spares, Steps, Writer};
use otrace_timeline::{Batch, MetaValue, Process, ProcessId, TrackId, TrackKind};

/// What every uncompressed JSON file from otrace starts with.
const START: &[u8] = b"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n";

/// Whether a file that begins with these bytes is an uncompressed JSON trace from otrace.
pub fn is_own_file(start: &[u8]) -> bool {
    start.starts_with(START)
}

/// Writes a `.json` file.
pub struct JsonWriter<W> {
    planner: JsonPlanner,
    blocks: BlockWriter<W>,
}

struct JsonPlanner {
    buffers: Spares<Buffer>,
    compression: Compression,
    processes: HashMap<ProcessId, NamedRows>,
    /// The entry of each process in the metadata that ends the file.
    summaries: Vec<(ProcessId, String)>,
}

/// A batch, encoded for a [`JsonWriter`].
pub struct JsonBatch(Block);

/// The rows of one process that have been named.
#[derive(Default)]
struct NamedRows {
    named: HashMap<TrackId, u32>,
    tids: Tids,
}

impl NamedRows {
    /// The tid of `id`'s row, which is named in `out` if it is new.
    fn tid(&mut self, process: &Process, id: TrackId, out: &mut Buffer) -> u32 {
        *self.named.entry(id).or_insert_with(|| {
            let track = &process.tracks[id];
            // Chrome's own viewer sorts by this: each thread with its lanes, and then the rest.
            let place = |thread: TrackId| match &process.tracks[thread].kind {
                TrackKind::Thread(thread) => 2 * u64::from(thread.index),
                _ => 0,
            };
            let (tid, name, order) = match track.kind {
                // Counters belong to the process and carry their own names.
                TrackKind::Counter(_) | TrackKind::ThreadCounter { .. } => return process.pid,
                TrackKind::Thread(ref thread) => (thread.tid, track.name.clone(), place(id)),
                TrackKind::Lane { thread: Some(thread) } | TrackKind::Samples { thread } => {
                    let name = format!("{}: {}", process.tracks[thread].name, track.name);
                    (0, name, place(thread) + 1)
                }
                TrackKind::Lane { thread: None } | TrackKind::Device { .. } => {
                    (0, track.name.clone(), i32::MAX as u64)
                }
            };
            let tid = self.tids.claim(id, tid);
            for (what, args) in [
                ("thread_name", json!({ "name": name })),
                ("thread_sort_index", json!({ "sort_index": order })),
            ] {
                let event =
                    json!({"pid": process.pid, "tid": tid, "ph": "M", "name": what, "args": args});
                out.put(format!(",\n{}", to_json(event)).as_bytes());
            }
            tid
        })
    }
}

fn name_process(process: &Process, out: &mut Buffer) {
    let events = [
        ("process_name", json!({ "name": process.name })),
        ("process_labels", json!({ "labels": process.host })),
        ("process_sort_index", json!({ "sort_index": process.id.0 })),
    ]
    .map(|(what, args)| json!({"pid": process.pid, "ph": "M", "name": what, "args": args}));
    out.put(events.map(to_json).join(",\n").as_bytes());
}

fn summary(process: &Process) -> Value {
    let metadata = process.metadata.iter().map(|(key, value)| {
        let value = match value {
            MetaValue::Integer(n) => json!(n),
            MetaValue::Real(x) => json!(x),
            MetaValue::Text(text) => json!(text),
        };
        (key.clone(), value)
    });
    json!({
        "pid": process.pid,
        "rank": process.rank,
        "host": process.host,
        // As text, because a double cannot hold it.
        "epoch_ns": process.epoch.to_string(),
        "metadata": metadata.collect::<Map<_, _>>(),
    })
}

impl<W: Write + Send> JsonWriter<W> {
    /// Starts a trace in `out`, which needs no buffering.
    pub fn new(out: W, compression: Compression) -> io::Result<Self> {
        let mut blocks = BlockWriter::new(out, compression)?;
        blocks.write(START)?;
        let (buffers, (processes, summaries)) = (blocks.buffers.clone(), Default::default());
        Ok(Self { planner: JsonPlanner { buffers, compression, processes, summaries }, blocks })
    }
}

impl JsonPlanner {
    fn plan(&mut self, mut batch: Batch) -> BatchJob<JsonBatch> {
        stream::threads_first(&mut batch);
        let Batch { process, per_track, last } = batch;
        let (mut out, compression) = (self.buffers.take(), self.compression);
        let rows = self.processes.entry(process.id).or_insert_with(|| {
            // Every event but the file's first begins with its comma.
            if !self.summaries.is_empty() {
                out.put(b",\n");
            }
            name_process(&process, &mut out);
            self.summaries.push((process.id, to_json(summary(&process))));
            NamedRows::default()
        });
        let tids: Vec<u32> = per_track
            .iter()
            .map(|track_events| rows.tid(&process, track_events.track, &mut out))
            .collect();
        if last {
            self.processes.remove(&process.id);
        }
        Box::new(move || {
            events::encode(&process, per_track.iter().zip(tids), &mut out);
            JsonBatch(compression.seal(out))
        })
    }
}

impl<W: Write + Send> Writer for JsonWriter<W> {
    type Encoded = JsonBatch;

    fn steps(&mut self) -> Steps<'_, JsonBatch> {
        Steps::new(|batch| self.planner.plan(batch), |encoded| self.blocks.write_block(encoded.0))
    }

    fn finish(mut self) -> io::Result<()> {
        self.planner.summaries.sort();
        let summaries: Vec<String> =
            self.planner.summaries.into_iter().map(|(_, text)| text).collect();
        let end = format!("\n],\"metadata\":{{\"processes\":[\n{}\n]}}}}\n", summaries.join(",\n"));
        self.blocks.write(end.as_bytes())?;
        self.blocks.finish()
    }
}
