//! Gathers events into batches, and keeps each track's time from going back.

use std::sync::Arc;

use otrace_format::ring::MAX_RINGS;
use otrace_timeline::{
    Batch, Detail, Event, FlowId, NameId, Nanos, Phase, Process, Track, TrackEvents, TrackId,
    TrackKind,
};

use super::by_ring::RingIndex;
use super::details::PendingDetails;

/// One track's events in the current batch.
struct TrackBuffer {
    buffer: TrackEvents,
    latest: Nanos,
    /// How many events and details to make room for. A track with no events keeps no memory.
    room: (usize, usize),
}

/// The id of a thread's `nth` arrow, for a model that counts them. [`BatchBuilder::new_flow`] gives no such id.
#[inline(always)]
pub(crate) fn thread_flow(ring: RingIndex, nth: u64) -> FlowId {
    FlowId((nth * MAX_RINGS as u64 + ring as u64) << 1 | 1)
}

pub(crate) struct BatchBuilder {
    pub(super) process: Arc<Process>,
    tracks: Vec<TrackBuffer>,
    /// The tracks that have events in this batch.
    active: Vec<TrackId>,
    /// The number of events and details in this batch.
    pub size: usize,
    flows: u64,
    /// The end of the timeline.
    end: Nanos,
    /// The next event takes them.
    pub details: PendingDetails,
    /// In a speculative copy, whether it has made up the id of a track or an arrow.
    has_guessed: Option<bool>,
}

impl BatchBuilder {
    pub fn new(process: Arc<Process>) -> Self {
        Self {
            end: process.end,
            process,
            tracks: Vec::new(),
            active: Vec::new(),
            size: 0,
            flows: 0,
            details: PendingDetails::new(Vec::new()),
            has_guessed: None,
        }
    }

    pub fn add_track(&mut self, name: String, kind: TrackKind) -> TrackId {
        self.has_guessed = self.has_guessed.map(|_| true);
        let track = match self.has_guessed {
            None => self.process.tracks.add(Track { name, kind }),
            Some(_) => TrackId(self.tracks.len() as u32),
        };
        let (buffer, latest) = (TrackEvents::new(track), self.process.start);
        self.tracks.push(TrackBuffer { buffer, latest, room: (0, 0) });
        track
    }

    /// A new arrow.
    pub fn new_flow(&mut self) -> FlowId {
        self.has_guessed = self.has_guessed.map(|_| true);
        self.flows += 1;
        FlowId(self.flows << 1)
    }

    /// Adds an event, which takes the pending [`details`](Self::details).
    #[inline(always)]
    pub fn emit(&mut self, track: TrackId, time: Nanos, phase: Phase, name: NameId) {
        let mut details = 0;
        if !self.details.is_empty() {
            if !self.details.has_list_of(track) {
                self.move_details(Some(track));
            }
            details = self.details.commit();
        }
        self.size += 1 + usize::from(details);
        let TrackBuffer { buffer, latest, .. } = &mut self.tracks[track.0 as usize];
        *latest = time.min(self.end).max(*latest);
        if buffer.events.len() < buffer.events.capacity() {
            buffer.events.push(Event { time: *latest, name, phase, details });
        } else {
            self.push_slow(track, phase, name, details);
        }
    }

    #[cold]
    #[inline(never)]
    fn push_slow(&mut self, track: TrackId, phase: Phase, name: NameId, details: u16) {
        let TrackBuffer { buffer, latest, room } = &mut self.tracks[track.0 as usize];
        if buffer.events.capacity() == 0 {
            self.active.push(track);
            buffer.events.reserve_exact(room.0);
        }
        buffer.events.push(Event { time: *latest, name, phase, details });
    }

    /// Gathers the pending details in the list of `track` from here on, or in no track's.
    #[inline(never)]
    fn move_details(&mut self, track: Option<TrackId>) {
        let list = track.map_or_else(Vec::new, |track| {
            let TrackBuffer { buffer, room, .. } = &mut self.tracks[track.0 as usize];
            match buffer.details.capacity() {
                0 => Vec::with_capacity(room.1),
                _ => std::mem::take(&mut buffer.details),
            }
        });
        if let Some((owner, list)) = self.details.move_to(track, list) {
            self.tracks[owner.0 as usize].buffer.details = list;
        }
    }

    /// Adds a span with nothing inside it. Its begin takes the pending details.
    pub fn emit_span(&mut self, track: TrackId, start: Nanos, end: Nanos, name: NameId) {
        self.emit(track, start, Phase::Begin, name);
        self.emit(track, end, Phase::End, name);
    }

    /// Adds `detail` to the track's last event, and returns true, if that is a begin in the current batch.
    pub fn amend_begin(&mut self, track: TrackId, detail: Detail) -> bool {
        let buffer = &mut self.tracks[track.0 as usize].buffer;
        let last = buffer
            .events
            .last_mut()
            .filter(|last| last.phase == Phase::Begin && last.details < u16::MAX);
        let Some(last) = last else { return false };
        last.details += 1;
        match self.details.has_list_of(track) {
            true => self.details.amend(detail),
            false => buffer.details.push(detail),
        }
        true
    }

    /// Hands over the current batch, and starts the next.
    pub fn take_batch(&mut self, last: bool) -> Batch {
        self.move_details(None);
        self.active.sort_unstable();
        let per_track = self.active.drain(..).map(|track| {
            let TrackBuffer { buffer, room, .. } = &mut self.tracks[track.0 as usize];
            // The next batch is likely to be like the last few.
            let next = |room: usize, length: usize| (length + length / 4).max(room - room / 4);
            *room = (next(room.0, buffer.events.len()), next(room.1, buffer.details.len()));
            std::mem::replace(buffer, TrackEvents::new(track))
        });
        let per_track = per_track.collect();
        self.size = 0;
        Batch { process: self.process.clone(), per_track, last }
    }

    /// Forgets the events so far. No batch may be taken afterwards.
    pub fn discard_batch(&mut self) {
        self.move_details(None);
        for track in &self.active {
            let buffer = &mut self.tracks[track.0 as usize].buffer;
            buffer.events.clear();
            buffer.details.clear();
        }
        self.size = 0;
    }

    /// A copy with no events, which adds nothing to the process's tables. Its tracks' times start again.
    pub(super) fn speculative_copy(&self) -> Self {
        let copy = |track: &TrackBuffer| TrackBuffer {
            buffer: TrackEvents::new(track.buffer.track),
            latest: self.process.start,
            room: track.room,
        };
        let tracks = self.tracks.iter().map(copy).collect();
        let details = PendingDetails::new(self.details.as_slice().to_vec());
        Self { tracks, details, has_guessed: Some(false), ..Self::new(self.process.clone()) }
    }

    pub(super) fn has_guessed(&self) -> bool {
        self.has_guessed == Some(true)
    }

    /// Whether the events that a speculative copy has made keep their times if they follow those made here.
    pub fn may_be_followed_by(&self, batches: &[Batch]) -> bool {
        batches.iter().flat_map(|batch| &batch.per_track).all(
            |TrackEvents { track, events, .. }| {
                let track = self.tracks.get(track.0 as usize);
                track.zip(events.first()).is_some_and(|(track, first)| track.latest <= first.time)
            },
        )
    }

    /// Moves the tracks' times past such events.
    pub(super) fn follow(&mut self, batches: &[Batch]) {
        for TrackEvents { track, events, .. } in batches.iter().flat_map(|batch| &batch.per_track) {
            let latest = &mut self.tracks[track.0 as usize].latest;
            *latest = events.last().map_or(*latest, |last| last.time);
        }
    }
}
