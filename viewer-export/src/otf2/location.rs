//! One location's files.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use foldhash::HashSet;

use super::archive::Archive;
use super::chunks::{self, END, EVENT_CHUNK, HEADER};
use super::events::EncodedStrand;
use super::record::Field::{Byte, Ref};
use super::record::{self, Mapping};
use crate::timeline::{ProcessId, TrackId};

/// The kind of a mapping table's record, and its form as a list of pairs.
const MAPPING_TABLE: u8 = 5;
const SPARSE: u8 = 1;

/// A location's id. As in Score-P's traces, the process is its low half.
pub fn id(process: ProcessId, track: TrackId) -> u64 {
    u64::from(track.0) << 32 | u64::from(process.0)
}

pub struct Location {
    path: PathBuf,
    file: Option<File>,
    /// The whole chunks that are written, and the events in them.
    chunks: u64,
    earlier_events: u64,
    /// Of the current chunk: its events, the bytes that are written, and those that follow them.
    events: u64,
    written: usize,
    pending: Vec<u8>,
    uses: HashSet<(Mapping, u32)>,
}

impl Location {
    pub fn new(archive: &Archive, process: ProcessId, track: TrackId) -> Self {
        Self {
            path: archive.events(id(process, track)),
            file: None,
            chunks: 0,
            earlier_events: 0,
            events: 0,
            written: 0,
            pending: Vec::new(),
            uses: HashSet::default(),
        }
    }

    /// Holds the event file open from now on, and says whether that is new.
    pub fn keep_open(&mut self) -> io::Result<bool> {
        let was_closed = self.file.is_none();
        if was_closed {
            self.file = Some(self.open()?);
        }
        Ok(was_closed)
    }

    pub fn is_open(&self) -> bool {
        self.file.is_some()
    }

    /// The memory that it holds for events.
    pub fn buffered(&self) -> usize {
        self.pending.capacity()
    }

    /// The ids that its events use, sorted.
    pub fn uses(&self) -> Vec<(Mapping, u32)> {
        let mut uses: Vec<_> = self.uses.iter().copied().collect();
        uses.sort_unstable();
        uses
    }

    pub fn append(&mut self, strand: EncodedStrand, bytes: &[u8]) -> io::Result<()> {
        self.uses.extend(strand.uses);
        let mut cuts = &strand.cuts[..];
        while let [from, later @ ..] = cuts {
            self.leave_room_for_header();
            let filled = self.written + self.pending.len();
            let runs = later
                .partition_point(|to| chunks::fits(filled + to.bytes - from.bytes, EVENT_CHUNK));
            let to = cuts[runs];
            self.pending.extend_from_slice(&bytes[from.bytes..to.bytes]);
            self.events += to.events - from.events;
            if runs == later.len() {
                break;
            }
            self.pending.resize(EVENT_CHUNK - self.written, 0);
            self.end_chunk()?;
            cuts = &cuts[runs..];
        }
        Ok(())
    }

    /// Writes what it holds, and frees the memory.
    pub fn spill(&mut self) -> io::Result<()> {
        if !self.pending.is_empty() {
            self.write(None)?;
        }
        self.pending = Vec::new();
        Ok(())
    }

    /// Completes both files. Returns the number of events, and the length of the tables.
    pub fn finish(mut self, mapped: &[(Mapping, u32, u32)]) -> io::Result<(u64, usize)> {
        self.leave_room_for_header();
        self.pending.extend(END);
        self.end_chunk()?;

        let mut tables = Vec::new();
        for pairs in mapped.chunk_by(|a, b| a.0 == b.0) {
            record::record(&mut tables, MAPPING_TABLE, |out| {
                record::fields(
                    out,
                    &[Byte(pairs[0].0 as u8), Ref(pairs.len() as u32), Byte(SPARSE)],
                );
                for &(_, local, global) in pairs {
                    record::fields(out, &[Ref(local), Ref(global)]);
                }
            });
        }
        // The archive's chunk size is not settled yet. It will be enough for this to be one chunk.
        let file = chunks::file([&tables[..]], chunks::size_for(tables.len())?);
        fs::write(self.path.with_extension("def"), file)?;
        Ok((self.earlier_events, tables.len()))
    }

    fn leave_room_for_header(&mut self) {
        if self.written == 0 && self.pending.is_empty() {
            self.pending.resize(HEADER, 0);
        }
    }

    fn end_chunk(&mut self) -> io::Result<()> {
        let header = chunks::header(self.earlier_events, self.events);
        if self.written == 0 {
            self.pending[..HEADER].copy_from_slice(&header);
        }
        self.write((self.written > 0).then_some(&header))?;
        self.chunks += 1;
        self.earlier_events += self.events;
        (self.events, self.written) = (0, 0);
        Ok(())
    }

    /// Writes the pending bytes, and the header of a chunk whose start was written before.
    fn write(&mut self, header: Option<&[u8]>) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => &self.open()?,
        };
        let chunk = self.chunks * EVENT_CHUNK as u64;
        file.write_all_at(header.unwrap_or_default(), chunk)?;
        file.write_all_at(&self.pending, chunk + self.written as u64)?;
        self.written += self.pending.len();
        self.pending.clear();
        Ok(())
    }

    fn open(&self) -> io::Result<File> {
        File::options().write(true).create(true).truncate(false).open(&self.path)
    }
}
