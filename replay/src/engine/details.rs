//! The pending details, which the next event takes.
//!
//! They are gathered at the end of the list of the track that last took some. The next event is nearly always on
//! that track too, and then nothing has to be copied.

use otrace_timeline::{Detail, TrackId};

/// The owner of a list that belongs to no track.
const NO_TRACK: TrackId = TrackId(u32::MAX);

pub(crate) struct PendingDetails {
    /// The details of the owner's events in this batch, and from `start` on the pending ones.
    list: Vec<Detail>,
    start: usize,
    owner: TrackId,
}

impl PendingDetails {
    pub(super) fn new(pending: Vec<Detail>) -> Self {
        Self { list: pending, start: 0, owner: NO_TRACK }
    }

    #[inline(always)]
    pub fn push(&mut self, detail: Detail) {
        self.list.push(detail);
    }

    #[inline(always)]
    pub fn extend(&mut self, details: impl IntoIterator<Item = Detail>) {
        details.into_iter().for_each(|detail| self.list.push(detail));
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.list.truncate(self.start);
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.list.len() == self.start
    }

    pub fn as_slice(&self) -> &[Detail] {
        &self.list[self.start..]
    }

    /// Removes them.
    pub fn take(&mut self) -> Vec<Detail> {
        self.list.drain(self.start..).collect()
    }

    /// Whether it holds the list of `track`.
    #[inline(always)]
    pub(super) fn has_list_of(&self, track: TrackId) -> bool {
        self.owner == track
    }

    /// Gives them to the owner's next event, and returns how many they are. An event has room for 65,535.
    #[inline(always)]
    pub(super) fn commit(&mut self) -> u16 {
        if self.list.len() - self.start > u16::MAX.into() {
            std::hint::cold_path();
            self.list.truncate(self.start + usize::from(u16::MAX));
        }
        (self.list.len() - std::mem::replace(&mut self.start, self.list.len())) as u16
    }

    /// Gives `detail` to the owner's last event.
    pub(super) fn amend(&mut self, detail: Detail) {
        self.list.insert(self.start, detail);
        self.start += 1;
    }

    /// Moves them to the end of `list`, which is that of `owner`. Returns the list that it held, if that has an owner.
    #[inline(always)]
    pub(super) fn move_to(
        &mut self,
        owner: Option<TrackId>,
        mut list: Vec<Detail>,
    ) -> Option<(TrackId, Vec<Detail>)> {
        let start = list.len();
        // There are few, so a loop is faster than a call of memcpy.
        self.as_slice().iter().for_each(|detail| list.push(*detail));
        self.clear();
        let owner = owner.unwrap_or(NO_TRACK);
        let earlier = std::mem::replace(self, Self { list, start, owner });
        (earlier.owner != NO_TRACK).then_some((earlier.owner, earlier.list))
    }
}
