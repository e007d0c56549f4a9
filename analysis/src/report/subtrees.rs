//! Finds the parts of a batch that can be read without the batches before it.
//!
//! Nearly all of a thread's spans begin and end in one batch. Those that follow each other inside one parent are a
//! group of *subtrees*. A job sums each group up, on any thread. The readers then take the sums in order, together
//! with the few begins and ends between the groups.

use std::ops::Range;

use otrace_timeline::dense::entry;
use otrace_timeline::{
    Batch, Detail, Event, NameId, Phase, Process, Role, Team, TrackEvents, TrackKind,
};

use super::gpu_wait::waits_for_gpu;
use crate::site::SiteIds;

/// A group needs this many events, and more the deeper it lies, to be worth a sum.
const MIN_EVENTS: usize = 12;

/// Some consecutive events of one track.
#[derive(Clone, Copy)]
pub(super) struct Events<'a> {
    pub events: &'a [Event],
    details: &'a [Detail],
}

impl<'a> Events<'a> {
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

/// Where in a batch some events are.
#[derive(Clone)]
pub(super) struct Extent {
    /// The index of their track's list.
    pub list: usize,
    events: Range<usize>,
    details: Range<usize>,
}

impl Extent {
    pub fn of<'a>(&self, batch: &'a Batch) -> Events<'a> {
        let TrackEvents { events, details, .. } = &batch.per_track[self.list];
        Events { events: &events[self.events.clone()], details: &details[self.details.clone()] }
    }
}

/// A span around a group.
#[derive(Clone, Copy)]
pub(super) struct Enclosing {
    /// As [`SiteIds`] has it.
    pub site: (NameId, Role),
    pub team: Option<Team>,
    pub waits_for_gpu: bool,
}

#[inline]
pub(super) fn team_in(details: &[Detail]) -> Option<Team> {
    details
        .iter()
        .find_map(|detail| if let Detail::Team(team) = detail { Some(*team) } else { None })
}

pub(super) struct Subtrees {
    pub extent: Extent,
    /// The outermost first.
    pub enclosing: Vec<Enclosing>,
}

/// One reader's sums for some groups of a batch, in order.
pub(super) struct Sums<T>(pub Vec<(Extent, T)>);

impl<T> Default for Sums<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Sums<T> {
    /// All of one track's `list` in `batch`: events to be read, each followed by the sum of the next ones.
    pub fn parts<'a>(
        &'a self,
        batch: &'a Batch,
        list: usize,
    ) -> impl Iterator<Item = (Events<'a>, Option<&'a T>)> {
        let TrackEvents { events, details, .. } = &batch.per_track[list];
        let own = &self.0[self.0.partition_point(|(extent, _)| extent.list < list)..];
        let own = own.iter().take_while(move |(extent, _)| extent.list == list);
        let mut from = (0, 0);
        own.map(Some).chain([None]).map(move |next| {
            let to = next.map_or((events.len(), details.len()), |(it, _)| {
                (it.events.start, it.details.start)
            });
            let between = Events { events: &events[from.0..to.0], details: &details[from.1..to.1] };
            from = next.map_or(to, |(it, _)| (it.events.end, it.details.end));
            (between, next.map(|(_, sum)| sum))
        })
    }
}

/// Follows the spans that one process has open between its batches.
#[derive(Default)]
pub(super) struct Outline {
    names: SiteIds,
    /// By track.
    open: Vec<Vec<Enclosing>>,
}

impl Outline {
    /// The groups on the threads of `batch`, in order.
    pub fn groups(&mut self, batch: &Batch) -> Vec<Subtrees> {
        let (process, mut groups) = (&*batch.process, Vec::new());
        for (list, track) in batch.per_track.iter().enumerate() {
            if matches!(process.tracks[track.track].kind, TrackKind::Thread(_)) {
                self.divide(process, (list, track), &mut groups);
            }
        }
        groups
    }

    fn divide(
        &mut self,
        process: &Process,
        (list, track): (usize, &TrackEvents),
        groups: &mut Vec<Subtrees>,
    ) {
        let (open, mut from) = (entry(&mut self.open, track.track.0), (0, 0));
        let end = (track.events.len(), track.details.len());
        for (at, details_at) in unmatched(track).into_iter().chain([end]) {
            if at - from.0 >= MIN_EVENTS + 2 * open.len() {
                let extent = Extent { list, events: from.0..at, details: from.1..details_at };
                groups.push(Subtrees { extent, enclosing: open.clone() });
            }
            let Some(event) = track.events.get(at) else { break };
            let details = &track.details[details_at..][..event.details.into()];
            if event.phase == Phase::Begin {
                let (site, team) = (self.names.get(process, event.name), team_in(details));
                open.push(Enclosing {
                    site,
                    team,
                    waits_for_gpu: waits_for_gpu(process, site.1, details),
                });
            } else {
                open.pop();
            }
            from = (at + 1, details_at + details.len());
        }
    }
}

/// Where the ends are whose begins are in an earlier batch, and then the begins whose ends are in a later one. A place
/// is the index of the event and of its first detail.
fn unmatched(track: &TrackEvents) -> Vec<(usize, usize)> {
    let rise = |event: &Event| {
        isize::from(event.phase == Phase::Begin) - isize::from(event.phase == Phase::End)
    };
    let (mut places, mut depth, mut details) = (Vec::new(), 0, 0);
    for (at, event) in track.events.iter().enumerate() {
        depth += rise(event);
        if depth < 0 {
            std::hint::cold_path();
            depth = 0;
            places.push((at, details));
        }
        details += usize::from(event.details);
    }
    let (ends, mut level) = (places.len(), depth);
    for (at, event) in track.events.iter().enumerate().rev() {
        if depth == 0 {
            break;
        }
        (level, details) = (level - rise(event), details - usize::from(event.details));
        if level < depth {
            depth = level;
            places.push((at, details));
        }
    }
    places[ends..].reverse();
    places
}
