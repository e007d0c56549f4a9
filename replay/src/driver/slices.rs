//! Cuts a trace into slices of time that have about equally many records.
//!
//! The cuts follow from the chunks' headers alone. So they are found without decoding, and are the same for any
//! number of threads.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use otrace_format::chunk::{Header, MAX_CARRIED_SLOTS, MAX_CHUNK_SLOTS, kind};
use otrace_format::reader::{Chunk, Chunks, Storage, Summary};
use otrace_format::record::{MAX_SLOTS, Slot, Ticks};
use otrace_format::ring::MAX_RINGS;

use super::piece::{Piece, SharedChunk};
use crate::engine::Extent;

/// The records in a slice of a process with few threads: about as many as stay in a core's cache with their events.
const RECORDS: usize = 16 << 10;

/// Part of a slice's cost is paid for each ring, so a slice has this share of [`RECORDS`] for each, at least.
const RINGS_PER_SLICE: usize = 16;

/// However many rings there are, a slice is at most this many times [`RECORDS`].
const MAX_GROWTH: usize = 16;

/// The most chunks in which a segment carries over the state of the process.
const MAX_LIVE_CHUNKS: usize = MAX_CARRIED_SLOTS / (MAX_CHUNK_SLOTS - MAX_SLOTS) + 1;

/// A time after that of any record.
const END_OF_TIME: Ticks = Ticks(Ticks::MAX.0 + 1);

/// Every ring's records in one stretch of time.
pub(super) struct Slice {
    /// By ring, in order.
    pub pieces: Vec<Vec<Piece>>,
    /// About how many records it has.
    pub records: usize,
    /// The time at which the next slice starts; `None` in the last.
    pub until: Option<Ticks>,
    /// The records that restore the process's state at a late start, such as the allocations in use.
    pub live: Vec<Vec<Slot>>,
}

/// The chunks of one ring that are not wholly in a slice yet.
#[derive(Default)]
struct RingQueue {
    chunks: VecDeque<Chunk>,
    /// The first of them, if an earlier slice has a piece of it.
    begun: Option<Arc<SharedChunk>>,
    /// The position after the chunks that slices have.
    position: u64,
}

/// A trace's slices, in order.
pub(super) struct Slicer {
    storage: Arc<Storage>,
    /// The chunks that have not been read; `None` at the end of the trace.
    unread: Option<Chunks>,
    queues: Vec<RingQueue>,
    /// The records in the queues' chunks.
    queued: usize,
    /// Every record before this time is in a chunk that has been read.
    watermark: Ticks,
    /// Where the next slice starts; `None` after the last.
    cut: Option<Ticks>,
    /// The number of the first segment, if earlier ones are skipped or gone.
    late_start: Option<u32>,
    live: Vec<Vec<Slot>>,
    /// The size of a slice of a process with few threads.
    pub records: usize,
}

/// An empty chunk counts too, so that a slice has a limited number of pieces.
fn weight(header: &Header) -> usize {
    usize::from(header.records.max(1))
}

/// The time of a chunk's first record, and the time after its last.
fn times(header: &Header) -> (Ticks, Ticks) {
    let to = header.to.min(Ticks::MAX);
    (if header.kind == kind::OPEN { to } else { header.from.min(to) }, Ticks(to.0 + 1))
}

impl Slicer {
    pub fn new(summary: &Summary, extent: &Extent) -> anyhow::Result<Self> {
        let (storage, segments) =
            (Arc::new(summary.open()?), &summary.segments[extent.segments.clone()]);
        Ok(Self {
            unread: Some(Chunks::new(storage.clone(), segments.to_vec())),
            storage,
            queues: vec![RingQueue::default()],
            queued: 0,
            watermark: Ticks(0),
            cut: Some(Ticks(0)),
            late_start: extent.late_start.and(segments.first()).map(|segment| segment.number),
            live: Vec::new(),
            records: RECORDS,
        })
    }

    /// The next slice. There is at least one.
    pub fn next(&mut self) -> io::Result<Option<Slice>> {
        let Some(from) = self.cut else { return Ok(None) };
        while self.unread.is_some() && !self.has_whole_slice(from) {
            self.read_to_watermark()?;
        }
        self.cut = self.has_whole_slice(from).then(|| self.find_cut(from));
        let until = self.cut.unwrap_or(END_OF_TIME);
        let records = self.count(from, until, usize::MAX);
        let pieces = (0..self.queues.len()).map(|ring| self.take_pieces(ring, from, until));
        let pieces = pieces.collect();
        Ok(Some(Slice { pieces, records, until: self.cut, live: std::mem::take(&mut self.live) }))
    }

    fn wanted(&self) -> usize {
        let rings = self.queues.len().clamp(RINGS_PER_SLICE, MAX_GROWTH * RINGS_PER_SLICE);
        self.records * rings / RINGS_PER_SLICE
    }

    fn has_whole_slice(&self, from: Ticks) -> bool {
        let wanted = self.wanted();
        self.queued >= wanted && self.count(from, self.watermark, wanted) >= wanted
    }

    fn read_to_watermark(&mut self) -> io::Result<()> {
        for chunk in self.unread.iter_mut().flatten() {
            let chunk = chunk?;
            let (header, ring) = (chunk.header, usize::from(chunk.header.ring));
            match header.kind {
                kind::RECORDS | kind::OPEN if ring < MAX_RINGS => {
                    self.queues.resize_with(self.queues.len().max(ring + 1), RingQueue::default);
                    self.queues[ring].chunks.push_back(chunk);
                    self.queued += weight(&header);
                }
                kind::LIVE
                    if self.late_start == Some(header.segment)
                        && self.live.len() < MAX_LIVE_CHUNKS =>
                {
                    self.live.extend(chunk.records(&self.storage)?)
                }
                kind::CHECKPOINT if header.to > self.watermark => {
                    self.watermark = header.to.min(Ticks::MAX);
                    return Ok(());
                }
                _ => {}
            }
        }
        (self.unread, self.watermark) = (None, END_OF_TIME);
        Ok(())
    }

    /// About how many records a slice would have, if those of each chunk are evenly spread. Counting stops
    /// at `enough`.
    fn count(&self, from: Ticks, until: Ticks, enough: usize) -> usize {
        let mut count = 0;
        for queue in &self.queues {
            let mut taken_until = queue.begun.as_ref().map(|_| from);
            for Chunk { header, .. } in &queue.chunks {
                let (start, end) = times(header);
                let since = taken_until.take().unwrap_or(start).max(start);
                let share = end.min(until).0.saturating_sub(since.0) as f64;
                count += (share / (end.0 - start.0) as f64 * weight(header) as f64) as usize;
                if count >= enough {
                    return count;
                }
                if end > until {
                    break;
                }
            }
        }
        count
    }

    /// A time up to which there are a few more records than are wanted. There are enough up to the watermark.
    fn find_cut(&self, from: Ticks) -> Ticks {
        let (wanted, mut low, mut high) = (self.wanted(), from.0, self.watermark.0);
        let too_many = wanted + wanted / 16 + 1;
        while low < high {
            let middle = low.midpoint(high);
            match self.count(from, Ticks(middle), too_many) {
                count if count < wanted => low = middle + 1,
                count if count < too_many => return Ticks(middle),
                _ => high = middle,
            }
        }
        Ticks(high)
    }

    fn take_pieces(&mut self, ring: usize, from: Ticks, until: Ticks) -> Vec<Piece> {
        let (queue, mut pieces) = (&mut self.queues[ring], Vec::new());
        while let Some(&next) = queue.chunks.front() {
            let (header, (start, end)) = (next.header, times(&next.header));
            // Lost records end the thread's spans at its last record, so the replay must learn of them by then.
            if start >= until && header.first <= queue.position {
                break;
            }
            let from = queue.begun.as_ref().map(|_| from);
            let new = || Arc::new(SharedChunk::new(next, self.storage.clone()));
            let chunk = queue.begun.take().unwrap_or_else(new);
            queue.position = queue.position.max(header.first.saturating_add(header.covered.into()));
            if end > until {
                queue.begun = Some(chunk.clone());
                pieces.push(Piece { chunk, from, until: Some(until) });
                break;
            }
            pieces.push(Piece { chunk, from, until: None });
            queue.chunks.pop_front();
            self.queued -= weight(&header);
        }
        pieces
    }
}
