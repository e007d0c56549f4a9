//! Perfetto's protobuf format.
//!
//! Each track has a packet sequence of its own, which lasts through all its batches. The sequence sets
//! the track, counts time from the event before, and defines each name once, so that an event takes
//! about 12 bytes:
//!
//! | Step | Knows | Writes |
//! |---|---|---|
//! | plan | each track's sequence and last time | `descriptors` of new processes and tracks, and the few `samples` |
//! | job | one batch | its `events` |
//! | append | what each sequence has defined | the interned strings that the events are the first to use |
//!
//! The ids of tracks and arrows derive from the process's or the message's, and a sequence begins by clearing its state.
//! So the files made from different processes of a run can be concatenated.

mod descriptors;
mod events;
mod interning;
mod proto;
mod samples;
mod sequence;
mod templates;
mod wire;

use std::io::{self, Write};
use std::sync::Arc;

use foldhash::HashMap;

use crate::buffer::Buffer;
use crate::stream::{self, Block, BlockWriter, Compression, Tids};
use events::PacketEncoder;
use interning::{Interned, InternedSet};
use otrace_timeline::pipeline::{BatchJob, Spares, Steps, Writer};
use otrace_timeline::{Batch, Category, Nanos, Process, ProcessId, TrackId, TrackKind};
use samples::SampleEncoder;
use sequence::{Sequence, SequenceId, SequenceIds};

/// Whether a file that begins with these bytes is an uncompressed Perfetto trace from otrace.
pub fn is_own_file(start: &[u8]) -> bool {
    start.starts_with(&descriptors::root())
}

/// Writes a `.pftrace` file.
pub struct PerfettoWriter<W> {
    planner: PerfettoPlanner,
    appender: PerfettoAppender<W>,
}

struct PerfettoPlanner {
    processes: HashMap<ProcessId, DescribedTracks>,
    sequence_ids: SequenceIds,
    wall_clock_set: bool,
    encoders: Spares<PacketEncoder>,
    buffers: Spares<Buffer>,
    compression: Compression,
}

struct PerfettoAppender<W> {
    blocks: BlockWriter<W>,
    interned_sets: HashMap<ProcessId, InternedSet>,
}

/// A batch, encoded for a [`PerfettoWriter`].
pub struct PerfettoBatch {
    process: Arc<Process>,
    last: bool,
    descriptors: Vec<u8>,
    interned: Vec<(SequenceId, Interned)>,
    events: Block,
}

/// The tracks of one process that have been described.
#[derive(Default)]
struct DescribedTracks {
    sequences: HashMap<TrackId, Sequence>,
    samples: HashMap<TrackId, SampleEncoder>,
    tids: Tids,
    has_usage_group: bool,
}

impl DescribedTracks {
    /// The sequence of `track`, which is described in `out` if it is new.
    fn sequence(
        &mut self,
        process: &Process,
        track: TrackId,
        is_usage: bool,
        ids: &mut SequenceIds,
        out: &mut Vec<u8>,
    ) -> &mut Sequence {
        if !self.sequences.contains_key(&track) {
            if let Some(thread) = process.tracks[track].kind.beside() {
                self.sequence(process, thread, false, ids, out);
            }
            if is_usage && !std::mem::replace(&mut self.has_usage_group, true) {
                descriptors::usage_group(process, out);
            }
            let id = ids.take();
            descriptors::track(process, track, is_usage, id, &mut self.tids, out);
            self.sequences.insert(track, Sequence { id, time: Nanos(0) });
        }
        self.sequences.get_mut(&track).expect("just described")
    }
}

impl<W: Write + Send> PerfettoWriter<W> {
    /// Starts a trace in `out`, which needs no buffering.
    pub fn new(out: W, compression: Compression) -> io::Result<Self> {
        let mut blocks = BlockWriter::new(out, compression)?;
        blocks.write(&descriptors::root())?;
        let planner = PerfettoPlanner {
            processes: HashMap::default(),
            sequence_ids: SequenceIds::default(),
            wall_clock_set: false,
            encoders: Spares::default(),
            buffers: blocks.buffers.clone(),
            compression,
        };
        Ok(Self {
            planner,
            appender: PerfettoAppender { blocks, interned_sets: HashMap::default() },
        })
    }
}

impl<W: Write + Send> Writer for PerfettoWriter<W> {
    type Encoded = PerfettoBatch;

    fn steps(&mut self) -> Steps<'_, PerfettoBatch> {
        Steps::new(|batch| self.planner.plan(batch), |encoded| self.appender.append(encoded))
    }

    fn finish(self) -> io::Result<()> {
        self.appender.blocks.finish()
    }
}

impl PerfettoPlanner {
    fn plan(&mut self, mut batch: Batch) -> BatchJob<PerfettoBatch> {
        stream::threads_first(&mut batch);
        let Batch { process, mut per_track, last } = batch;
        let mut descriptors = Vec::new();
        if !std::mem::replace(&mut self.wall_clock_set, true) {
            descriptors::wall_clock(process.epoch, &mut descriptors);
        }
        let tracks = self.processes.entry(process.id).or_insert_with(|| {
            descriptors::process(&process, &mut descriptors);
            DescribedTracks::default()
        });
        let mut starts = Vec::with_capacity(per_track.len());
        per_track.retain(|track_events| {
            let (track, ids) = (track_events.track, &mut self.sequence_ids);
            let is_usage = track_events
                .events
                .first()
                .is_some_and(|event| process.names[event.name].role.category() == Category::Usage);
            let sequence = tracks.sequence(&process, track, is_usage, ids, &mut descriptors);
            let start = *sequence;
            sequence.time = track_events.events.last().map_or(sequence.time, |event| event.time);
            let is_sampled = matches!(process.tracks[track].kind, TrackKind::Samples { .. });
            if is_sampled {
                let encoder = tracks.samples.entry(track).or_default();
                encoder.encode(&process, track_events, start, &mut descriptors);
            } else {
                starts.push(start);
            }
            !is_sampled
        });
        if last {
            self.sequence_ids.release(tracks.sequences.values().map(|sequence| sequence.id));
            self.processes.remove(&process.id);
        }

        let (mut events, compression) = (self.buffers.take(), self.compression);
        let encoders = self.encoders.clone();
        Box::new(move || {
            let mut encoder = encoders.take();
            let interned = encoder.encode(&process, per_track.iter().zip(starts), &mut events);
            encoders.put(encoder);
            let events = compression.seal(events);
            PerfettoBatch { process, last, descriptors, interned, events }
        })
    }
}

impl<W: Write> PerfettoAppender<W> {
    fn append(&mut self, encoded: PerfettoBatch) -> io::Result<()> {
        let PerfettoBatch { process, last, descriptors: mut preface, interned, events } = encoded;
        self.interned_sets.entry(process.id).or_default().define(&process, &interned, &mut preface);
        if last {
            self.interned_sets.remove(&process.id);
        }
        self.blocks.write(&preface)?;
        self.blocks.write_block(events)
    }
}
