//! OTF2 3.0 archives, as Vampir and the other tools around Score-P read them.
//!
//! ```text
//! run.otf2     the anchor: versions, chunk sizes and counts
//! run.def      global definitions: strings, regions, the system tree, communicators, metrics
//! run/N.evt    the events of location N, which is one track
//! run/N.def    the tables that map the ids in those events to global ones
//! ```
//!
//! Events carry their process's own ids, so a job encodes them with no shared table. What they refer to is
//! defined when the process ends. `docs/otf2.md` says what each part of a timeline becomes.

mod archive;
mod chunks;
mod communicators;
mod constructs;
mod definitions;
mod event_buffer;
mod events;
mod location;
mod messages;
mod process;
mod record;
mod roles;
mod system_tree;
mod table;
mod teams;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use archive::Archive;
use constructs::OpenConstructs;
pub use definitions::is_own_file;
use definitions::{ABSENT_RANKS, Definitions};
use event_buffer::{EncodedTrack, EventBuffer};
use location::LocationWriter;
use otrace_timeline::pipeline::{BatchJob, Spares, Steps, Writer};
use otrace_timeline::{Batch, Process, ProcessId, TrackId, TrackKind};
use system_tree::{LocationDefinition, LocationKey, LocationKind};
use teams::Teams;

/// How much memory the locations' unwritten events may hold, however many locations there are.
const MAX_BUFFERED: usize = 16 << 20;

/// How many event files stay open. Any others are opened for each write.
const MAX_OPEN: usize = 64;

/// Writes an OTF2 archive. Until [`finish`](Writer::finish) succeeds, an earlier one stays as it is.
pub struct Otf2Writer {
    planner: Otf2Planner,
    appender: Otf2Appender,
}

#[derive(Default)]
struct Otf2Planner {
    threads_only: bool,
    planned: HashMap<ProcessId, PlannedProcess>,
    buffers: Spares<EventBuffer>,
}

struct Otf2Appender {
    archive: Archive,
    locations: HashMap<ProcessId, BTreeMap<TrackId, LocationWriter>>,
    /// The memory that all locations hold for unwritten events.
    buffered: usize,
    /// How many locations keep their event file open.
    open: usize,
    buffers: Spares<EventBuffer>,
    definitions: Definitions,
}

/// What a process's next batch needs to know of its earlier ones.
#[derive(Default)]
struct PlannedProcess {
    constructs_per_track: HashMap<TrackId, OpenConstructs>,
    teams: Teams,
}

/// A batch, encoded for an [`Otf2Writer`].
pub struct Otf2Batch {
    process: Arc<Process>,
    per_track: Vec<EncodedTrack>,
    out: EventBuffer,
    /// With the last batch, all of the process's teams.
    teams: Option<Teams>,
}

impl Otf2Writer {
    /// Starts the archive `out/run.otf2`, with `out/run.def` and the folder `out/run` beside it.
    ///
    /// Readers open only an anchor whose name ends in `.otf2`, so any other name gets that ending.
    pub fn create(anchor: &Path) -> io::Result<Self> {
        let planner = Otf2Planner::default();
        let appender = Otf2Appender {
            archive: Archive::create(anchor)?,
            locations: HashMap::default(),
            buffered: 0,
            open: 0,
            buffers: planner.buffers.clone(),
            definitions: Definitions::new(),
        };
        Ok(Self { planner, appender })
    }

    /// If `threads_only`, leaves out lanes, devices and counters, so that every location is a CPU thread.
    pub fn threads_only(mut self, threads_only: bool) -> Self {
        self.planner.threads_only = threads_only;
        self
    }
}

impl Writer for Otf2Writer {
    type Encoded = Otf2Batch;

    fn steps(&mut self) -> Steps<'_, Otf2Batch> {
        Steps::new(|batch| self.planner.plan(batch), |encoded| self.appender.append(encoded))
    }

    fn finish(self) -> io::Result<()> {
        self.appender.finish()
    }
}

impl Otf2Planner {
    fn plan(&mut self, mut batch: Batch) -> BatchJob<Otf2Batch> {
        let with_devices = !self.threads_only;
        if self.threads_only {
            let tracks = &batch.process.tracks;
            batch
                .per_track
                .retain(|events| matches!(tracks[events.track].kind, TrackKind::Thread(_)));
        }
        let planned = self.planned.entry(batch.process.id).or_default();
        let teams = planned.teams.assign(&batch);
        let constructs_per_track = batch.per_track.iter().map(|track_events| {
            let constructs = planned.constructs_per_track.entry(track_events.track).or_default();
            let before = constructs.clone();
            constructs.skip(track_events, &batch.process, &teams);
            before
        });
        let constructs_per_track = constructs_per_track.collect();
        let ended = if batch.last { self.planned.remove(&batch.process.id) } else { None };
        let mut out = self.buffers.take();
        Box::new(move || Otf2Batch {
            per_track: events::encode(&batch, constructs_per_track, &teams, with_devices, &mut out),
            out,
            process: batch.process,
            teams: ended.map(|planned| planned.teams),
        })
    }
}

impl Otf2Appender {
    fn append(&mut self, encoded: Otf2Batch) -> io::Result<()> {
        let Otf2Batch { process, per_track, mut out, teams } = encoded;
        let locations = self.locations.entry(process.id).or_default();
        for track_events in per_track {
            let location = locations.entry(track_events.track).or_insert_with(|| {
                let key = LocationKey { process: process.id, track: track_events.track };
                let location = LocationWriter::new(self.archive.events_file(key));
                self.buffered += location.buffered();
                location
            });
            if self.open < MAX_OPEN && location.keep_open()? {
                self.open += 1;
            }
            self.buffered -= location.buffered();
            self.definitions.system.cover(track_events.times);
            location.append(track_events, out.bytes())?;
            self.buffered += location.buffered();
        }
        out.clear();
        self.buffers.put(out);
        if let Some(teams) = teams {
            let locations = self.locations.remove(&process.id).unwrap_or_default();
            self.buffered -= locations.values().map(LocationWriter::buffered).sum::<usize>();
            self.open -= locations.values().filter(|location| location.is_open()).count();
            process::finish(&process, locations, &teams, &self.archive, &mut self.definitions)?;
        }
        if self.buffered > MAX_BUFFERED { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.buffered = 0;
        self.locations
            .values_mut()
            .flat_map(BTreeMap::values_mut)
            .try_for_each(LocationWriter::flush)
    }

    fn finish(mut self) -> io::Result<()> {
        if !self.locations.is_empty() {
            return Err(io::Error::other("the timeline stops before a process's last batch"));
        }
        let world = self.definitions.mpi.world();
        if world.as_ref().is_some_and(|world| world.has_placeholder()) {
            let key = LocationKey { process: ABSENT_RANKS, track: TrackId(0) };
            let system = &mut self.definitions.system;
            system.add_placeholder(LocationDefinition {
                key,
                name: "other ranks (no events)".into(),
                kind: LocationKind::Thread,
                events: process::write_placeholder(key, system.start(), &self.archive)?,
                properties: Vec::new(),
                lane_of: None,
            });
        }
        self.archive.publish(&self.definitions.encode(world.as_ref())?)
    }
}
