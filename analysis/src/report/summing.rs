//! The job that sums up a batch's [subtrees](super::subtrees) for the readers.

use otrace_timeline::{Activity, Batch, DataUse, NameId, TrackKind};

use super::code::{CodeSum, sum_code};
use super::profile::{Inside, Profiler};
use super::subtrees::{Subtrees, Sums};
use super::threads::{ThreadReader, ThreadSums};
use crate::site::SiteIds;

/// A batch that has a name beyond this many is not summed, since each [`Summer`] has tables as long as the names.
const MAX_NAMES: usize = 1 << 13;

/// The bits that say what a name's events are.
const IS_MPI: u8 = 1;
const USES_DATA: u8 = 2;

/// What a job has done of each reader's work.
#[derive(Default)]
pub(super) struct BatchSums {
    pub profile: Sums<Inside>,
    pub threads: ThreadSums,
    pub code: Sums<CodeSum>,
    /// Whether the batch is known to have no allocation, transfer or work of a device.
    pub lacks_data: bool,
}

/// Serves one job at a time, of one process. The totals that need no order stay here until the process ends.
#[derive(Default)]
pub(super) struct Summer {
    names: SiteIds,
    /// By name.
    traits: Vec<u8>,
    pub profiler: Profiler,
    pub threads: ThreadReader,
}

impl Summer {
    /// Sums up `groups`, and for the profile too if that `is_plain`: with no filter and no call tree.
    pub fn sum(&mut self, batch: &Batch, groups: &[Subtrees], is_plain: bool) -> BatchSums {
        let Some(traits) = self.traits_of(batch) else { return BatchSums::default() };
        let mut sums = BatchSums { lacks_data: traits & USES_DATA == 0, ..BatchSums::default() };
        if is_plain {
            sums.profile = self.profiler.sum(batch, groups, &mut self.names);
        }
        // Calls are logged in order.
        let mut enclosing = groups.iter().flat_map(|group| &group.enclosing);
        if traits & IS_MPI != 0 || enclosing.any(|span| span.site.1.activity() == Activity::Mpi) {
            return sums;
        }
        sums.threads = self.threads.sum(batch, groups, &mut self.names);
        // A pause shortens the time between spans. It is on a lane of the process.
        let is_lane = |track| batch.process.tracks[track].kind == TrackKind::Lane { thread: None };
        if !batch.per_track.iter().any(|events| is_lane(events.track)) {
            sums.code = sum_code(batch, groups, &mut self.names);
        }
        sums
    }

    /// Those of all the events, unless the batch has too many names.
    fn traits_of(&mut self, batch: &Batch) -> Option<u8> {
        let mut all = 0;
        for track in &batch.per_track {
            for event in &track.events {
                all |= match self.traits.get(event.name.0 as usize) {
                    Some(traits) => *traits,
                    None => self.learn_up_to(batch, event.name)?,
                };
            }
        }
        Some(all)
    }

    #[cold]
    fn learn_up_to(&mut self, batch: &Batch, name: NameId) -> Option<u8> {
        if name.0 as usize >= MAX_NAMES {
            return None;
        }
        self.traits.extend((self.traits.len() as u32..=name.0).map(|id| {
            let role = batch.process.names[NameId(id)].role;
            let uses_data = !matches!(role.data_use(), DataUse::None | DataUse::Launch);
            (u8::from(role.activity() == Activity::Mpi) * IS_MPI)
                | (u8::from(uses_data) * USES_DATA)
        }));
        self.traits.last().copied()
    }
}
