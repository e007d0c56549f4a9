//! Events, grouped by track and into batches.

use std::sync::Arc;

use super::detail::Detail;
use super::name::NameId;
use super::process::Process;
use super::time::Nanos;
use super::track::TrackId;

/// What an event does to its track.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Opens a span.
    Begin,
    /// Closes the innermost open span, and repeats its name.
    End,
    /// Marks a moment.
    Instant,
    /// Sets a counter track to the event's one [`Detail::Value`].
    Counter,
}

/// One thing that happened on a track.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// When it happened.
    pub time: Nanos,
    /// Its name and role.
    pub name: NameId,
    /// What it does to the track.
    pub phase: Phase,
    /// How many entries of [`TrackEvents::details`] belong to this event.
    pub details: u16,
}

/// The events of one track in one batch.
#[derive(Clone, Debug, PartialEq)]
pub struct TrackEvents {
    /// The track.
    pub track: TrackId,
    /// Its events, in time order.
    pub events: Vec<Event>,
    /// The details of all the events, in the same order.
    pub details: Vec<Detail>,
}

impl TrackEvents {
    /// An empty list for `track`.
    pub fn new(track: TrackId) -> Self {
        Self { track, events: Vec::new(), details: Vec::new() }
    }

    /// Appends an event. Details beyond the 65,535th are left out.
    #[inline]
    pub fn push(&mut self, time: Nanos, phase: Phase, name: NameId, details: &[Detail]) {
        let count = u16::try_from(details.len()).unwrap_or(u16::MAX);
        self.events.push(Event { time, name, phase, details: count });
        if count > 0 {
            self.details.extend_from_slice(&details[..usize::from(count)]);
        }
    }

    /// Lets `keep` change each detail, in order, and removes those for which it returns false.
    pub fn retain_details(&mut self, mut keep: impl FnMut(&mut Detail) -> bool) {
        let (mut read, mut written) = (0, 0);
        for event in &mut self.events {
            for _ in 0..event.details {
                if keep(&mut self.details[read]) {
                    self.details[written] = self.details[read];
                    written += 1;
                } else {
                    event.details -= 1;
                }
                read += 1;
            }
        }
        self.details.truncate(written);
    }

    /// Each event with its details.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&Event, &[Detail])> {
        EventSlice { events: &self.events, details: &self.details }.iter()
    }

    /// The place after the last event.
    pub fn end(&self) -> EventPlace {
        EventPlace { event: self.events.len(), detail: self.details.len() }
    }

    /// The event at `place` with its details, unless that is the end.
    pub fn at(&self, place: EventPlace) -> Option<(&Event, &[Detail])> {
        self.between(place, self.end()).iter().next()
    }

    /// The events from one place up to another.
    pub fn between(&self, from: EventPlace, to: EventPlace) -> EventSlice<'_> {
        EventSlice {
            events: &self.events[from.event..to.event],
            details: &self.details[from.detail..to.detail],
        }
    }

    /// Where the ends are whose begins are in an earlier batch, and then the begins whose ends are in a later one.
    pub fn unmatched(&self) -> Vec<EventPlace> {
        let rise = |event: &Event| {
            isize::from(event.phase == Phase::Begin) - isize::from(event.phase == Phase::End)
        };
        let (mut places, mut depth, mut detail) = (Vec::new(), 0, 0);
        for (at, event) in self.events.iter().enumerate() {
            depth += rise(event);
            if depth < 0 {
                std::hint::cold_path();
                depth = 0;
                places.push(EventPlace { event: at, detail });
            }
            detail += usize::from(event.details);
        }
        let (ends, mut level) = (places.len(), depth);
        for (at, event) in self.events.iter().enumerate().rev() {
            if depth == 0 {
                break;
            }
            (level, detail) = (level - rise(event), detail - usize::from(event.details));
            if level < depth {
                depth = level;
                places.push(EventPlace { event: at, detail });
            }
        }
        places[ends..].reverse();
        places
    }
}

/// A place in a [`TrackEvents`].
#[derive(Clone, Copy, Default)]
pub struct EventPlace {
    /// The index of an event.
    pub event: usize,
    /// The index of its first detail.
    pub detail: usize,
}

/// Some consecutive events of one track.
#[derive(Clone, Copy)]
pub struct EventSlice<'a> {
    /// The events.
    pub events: &'a [Event],
    details: &'a [Detail],
}

impl<'a> EventSlice<'a> {
    /// Each event with its details.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = (&'a Event, &'a [Detail])> {
        self.events.iter().map(move |event| {
            let (details, later) = self.details.split_at(event.details.into());
            self.details = later;
            (event, details)
        })
    }
}

/// A part of one process's timeline: some tens of thousands of events.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The process, whose tables explain every id in the events.
    pub process: Arc<Process>,
    /// At most one entry for each track, and none that is empty.
    pub per_track: Vec<TrackEvents>,
    /// Whether this is the process's last batch. Every timeline has one, which may have no events.
    pub last: bool,
}

impl Batch {
    /// The number of events on all tracks.
    pub fn events(&self) -> usize {
        self.per_track.iter().map(|track| track.events.len()).sum()
    }
}
