//! Writing a small timeline by hand.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;
use std::sync::Arc;

use otrace_tests::{Otf2, Otf2Location, Scratch};
use otrace_timeline::*;
use otrace_viewer_export::Writer;
use otrace_viewer_export::otf2::Otf2Writer;

pub struct Sketch {
    pub process: Arc<Process>,
    names: HashMap<(Role, String), NameId>,
    events: Vec<(TrackId, Nanos, Phase, NameId, Vec<Detail>)>,
    open: HashMap<TrackId, Vec<NameId>>,
}

impl Sketch {
    /// Each host has two ranks.
    pub fn new(rank: u32) -> Self {
        let process = Process {
            id: ProcessId(rank),
            pid: 100 + rank,
            rank: Some(rank),
            name: format!("rank {rank}"),
            host: format!("host{}", rank / 2),
            metadata: vec![
                ("cluster".into(), MetaValue::Text("summit".into())),
                ("steps".into(), MetaValue::Integer(-3)),
                ("dt".into(), MetaValue::Real(0.5)),
            ],
            epoch: 1_700_000_000_000_000_000,
            ..Process::default()
        };
        Self { process: process.into(), names: [].into(), events: Vec::new(), open: [].into() }
    }

    pub fn track(&self, name: &str, kind: TrackKind) -> TrackId {
        self.process.tracks.add(Track { name: name.into(), kind })
    }

    /// The thread `tN`.
    pub fn thread(&self, index: u32) -> TrackId {
        let thread =
            Thread { index, tid: 7 + index, role: ThreadRole::Worker, cpus: vec![0, 1, 2, 8] };
        self.track(&format!("t{index}"), TrackKind::Thread(thread))
    }

    /// An intracommunicator in which this process has `rank`.
    pub fn communicator(&self, key: u64, name: &str, rank: u32, size: u32) -> CommunicatorId {
        let name = name.into();
        self.process.communicators.add(Communicator { key, name, rank, size, ..Default::default() })
    }

    pub fn name(&mut self, role: Role, text: &str) -> NameId {
        let name = || Name { text: text.into(), full: None, role, location: None };
        *self.names.entry((role, text.into())).or_insert_with(|| self.process.names.add(name()))
    }

    pub fn push(&mut self, track: TrackId, time: u64, phase: Phase, name: NameId, with: &[Detail]) {
        self.events.push((track, Nanos(time), phase, name, with.into()));
    }

    pub fn begin(&mut self, track: TrackId, time: u64, role: Role, text: &str, with: &[Detail]) {
        let name = self.name(role, text);
        self.open.entry(track).or_default().push(name);
        self.push(track, time, Phase::Begin, name, with);
    }

    pub fn end(&mut self, track: TrackId, time: u64, with: &[Detail]) {
        let name = self.open.get_mut(&track).unwrap().pop().unwrap();
        self.push(track, time, Phase::End, name, with);
    }

    pub fn instant(&mut self, track: TrackId, time: u64, role: Role, text: &str, with: &[Detail]) {
        let name = self.name(role, text);
        self.push(track, time, Phase::Instant, name, with);
    }

    /// A span that lasts 1 ns.
    pub fn span(&mut self, track: TrackId, time: u64, role: Role, text: &str, with: &[Detail]) {
        self.begin(track, time, role, text, with);
        self.end(track, time + 1, &[]);
    }

    /// The events in the order in which they were added, `size` to a batch.
    pub fn batches(&self, size: usize) -> Vec<Batch> {
        let batch = |per_track, last| Batch { process: self.process.clone(), per_track, last };
        let full = self.events.chunks(size).map(|events| {
            let mut per_track = BTreeMap::new();
            for (track, time, phase, name, details) in events {
                let track_events =
                    per_track.entry(*track).or_insert_with(|| TrackEvents::new(*track));
                track_events.push(*time, *phase, *name, details);
            }
            batch(per_track.into_values().collect(), false)
        });
        full.chain([batch(Vec::new(), true)]).collect()
    }
}

/// Everything but `finish`.
pub fn start(anchor: &Path, batches: impl IntoIterator<Item = Batch>) -> io::Result<Otf2Writer> {
    let mut writer = Otf2Writer::create(anchor)?;
    for batch in batches {
        writer.steps().pass(batch)?;
    }
    Ok(writer)
}

pub fn write(anchor: &Path, batches: impl IntoIterator<Item = Batch>) -> io::Result<()> {
    start(anchor, batches)?.finish()
}

pub fn read_back(batches: impl IntoIterator<Item = Batch>) -> Otf2 {
    let scratch = Scratch::new();
    write(&scratch.join("run.otf2"), batches).unwrap();
    Otf2::load(&scratch, "run.otf2")
}

/// A line for each event: its time, kind and fields.
pub fn lines(location: &Otf2Location) -> Vec<String> {
    let lines = location.events.iter().map(|event| {
        let fields = event.as_object().unwrap().iter();
        let fields = fields.filter(|(key, _)| !matches!(key.as_str(), "time" | "category"));
        let line = fields.fold(event["time"].to_string(), |line, (_, v)| format!("{line} {v}"));
        line.replace('"', "")
    });
    lines.collect()
}

/// Every file below `folder`, with its contents.
pub fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            let inner = contents(&entry.path()).into_iter();
            files.extend(inner.map(|(file, bytes)| (format!("{name}/{file}"), bytes)));
        } else {
            files.insert(name, std::fs::read(entry.path()).unwrap());
        }
    }
    files
}
