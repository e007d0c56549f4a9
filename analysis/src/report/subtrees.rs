//! Finds the parts of a batch that can be read without the batches before it.
//!
//! Nearly all of a thread's spans begin and end in one batch. Those that follow each other inside one parent are a
//! group of *subtrees*. A job sums each group up, on any thread. The readers then take the sums in order, together
//! with the few begins and ends between the groups.

use otrace_timeline::dense::entry;
use otrace_timeline::{
    Batch, Detail, EventPlace, EventSlice, NameId, Phase, Process, Role, Team, TrackEvents,
    TrackKind,
};

use super::gpu_wait::waits_for_gpu;
use crate::site::SiteIds;

/// A group needs this many events, and more the deeper it lies, to be worth a sum.
const MIN_EVENTS: usize = 12;

/// Where in a batch a group is.
#[derive(Clone, Copy)]
pub(super) struct GroupPlace {
    /// The index of its track's list.
    pub list: usize,
    from: EventPlace,
    to: EventPlace,
}

impl GroupPlace {
    pub fn of<'a>(&self, batch: &'a Batch) -> EventSlice<'a> {
        batch.per_track[self.list].between(self.from, self.to)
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
    pub place: GroupPlace,
    /// The outermost first.
    pub enclosing: Vec<Enclosing>,
}

/// One reader's sums for some groups of a batch, in order.
pub(super) struct Sums<T>(pub Vec<(GroupPlace, T)>);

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
    ) -> impl Iterator<Item = (EventSlice<'a>, Option<&'a T>)> {
        let track = &batch.per_track[list];
        let own = &self.0[self.0.partition_point(|(place, _)| place.list < list)..];
        let own = own.iter().take_while(move |(place, _)| place.list == list);
        let mut from = EventPlace::default();
        own.map(Some).chain([None]).map(move |next| {
            let between = track.between(from, next.map_or(track.end(), |(it, _)| it.from));
            from = next.map_or(from, |(it, _)| it.to);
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
        let (open, mut from) = (entry(&mut self.open, track.track.0), EventPlace::default());
        for to in track.unmatched().into_iter().chain([track.end()]) {
            if to.event - from.event >= MIN_EVENTS + 2 * open.len() {
                groups.push(Subtrees {
                    place: GroupPlace { list, from, to },
                    enclosing: open.clone(),
                });
            }
            let Some((event, details)) = track.at(to) else { break };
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
            from = EventPlace { event: to.event + 1, detail: to.detail + details.len() };
        }
    }
}
