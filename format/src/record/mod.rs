//! Records: what one event looks like in a ring, and after a chunk is decoded.
//!
//! ```text
//! byte  0      1 ‥ 7    8 ‥
//!       kind   ticks    fields, to the end of the last slot
//! ```
//!
//! The kind alone gives the length, so a reader can step over kinds that it does not know:
//!
//! | Kind | Slots | Bytes of fields |
//! |---|---|---|
//! | 0–127 | 1 | 8 |
//! | 128–191 | 2 | 24 |
//! | 192–223 | 3 | 40 |
//! | 224–255 | 4 | 56 |
//!
//! An odd kind has fields that run on, such as a counter, and the codec stores their differences.
//! Fields start with the record's site, if it has one, and then its labels.

mod ids;
mod kinds;
pub mod omp;

pub use ids::{LabelId, RegionId, SiteId, TaskWord, Ticks};
pub use kinds::*;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// Sixteen bytes of a ring.
pub type Slot = [u64; 2];

/// The slots of the longest record.
pub const MAX_SLOTS: usize = 4;

/// How many slots a record of this kind takes.
#[inline]
pub const fn slots_of(kind: u8) -> usize {
    1 + (kind >= 128) as usize + (kind >= 192) as usize + (kind >= 224) as usize
}

/// The fields of one kind of record.
pub trait Record: FromBytes + IntoBytes + Immutable + KnownLayout + Copy {
    /// Its number in the file.
    const KIND: u8;

    /// The record as it lies in a ring. Only the first `slots_of(KIND)` slots count.
    #[inline(always)]
    fn to_slots(&self, ticks: Ticks) -> [Slot; MAX_SLOTS] {
        let mut slots = [[0; 2]; MAX_SLOTS];
        slots[0][0] = ticks.0 << 8 | u64::from(Self::KIND);
        slots.as_mut_bytes()[8..8 + size_of::<Self>()].copy_from_slice(self.as_bytes());
        slots
    }

    /// Appends the record to `slots`.
    fn append(&self, ticks: Ticks, slots: &mut Vec<Slot>) {
        slots.extend_from_slice(&self.to_slots(ticks)[..slots_of(Self::KIND)]);
    }
}

/// A record of any kind, in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Raw<'a>(&'a [Slot]);

impl<'a> Raw<'a> {
    /// The record with which `slots` starts, if all of it is there.
    #[inline(always)]
    pub fn first(slots: &'a [Slot]) -> Option<Self> {
        let kind = slots.first()?[0] as u8;
        if kind < 128 {
            return slots.get(..1).map(Raw);
        }
        // A branch, not a conditional move: a loop can then go on before this record has been loaded.
        std::hint::cold_path();
        slots.get(..slots_of(kind)).map(Raw)
    }

    /// Every record in `slots`.
    pub fn all(mut slots: &'a [Slot]) -> impl Iterator<Item = Raw<'a>> {
        std::iter::from_fn(move || {
            let record = Raw::first(slots)?;
            slots = &slots[record.0.len()..];
            Some(record)
        })
    }

    /// Its kind.
    #[inline(always)]
    pub fn kind(self) -> u8 {
        self.0[0][0] as u8
    }

    /// When it was written.
    #[inline(always)]
    pub fn ticks(self) -> Ticks {
        Ticks(self.0[0][0] >> 8)
    }

    /// Its slots.
    #[inline(always)]
    pub fn slots(self) -> &'a [Slot] {
        self.0
    }

    /// Its fields, for a caller that has matched on the kind.
    #[inline(always)]
    pub fn fields<R: Record>(self) -> R {
        debug_assert_eq!(self.kind(), R::KIND);
        R::read_from_prefix(&self.0.as_bytes()[8..])
            .map_or_else(|_| R::new_zeroed(), |(fields, _)| fields)
    }

    /// Its fields, if it is of that kind.
    #[inline]
    pub fn get<R: Record>(self) -> Option<R> {
        (self.kind() == R::KIND).then(|| self.fields())
    }

    /// The site that it names.
    #[inline]
    pub fn site(self) -> Option<SiteId> {
        (NAMED[usize::from(self.kind())].0 == 1).then(|| SiteId(self.0[0][1] as u16))
    }

    /// The labels that it names.
    #[inline]
    pub fn labels(self) -> impl Iterator<Item = LabelId> {
        let (sites, labels) = NAMED[usize::from(self.kind())];
        let word = self.0[0][1];
        (sites..sites + labels).map(move |field| LabelId((word >> (16 * field)) as u16))
    }

    /// The first and last moments that it tells of: a device's record is written long after the work.
    pub fn extent(self) -> (Ticks, Ticks) {
        let (start, end) = match self.kind() {
            DeviceKernel::KIND | DeviceCopy::KIND => (Ticks(self.0[1][0]), Ticks(self.0[1][1])),
            _ => return (self.ticks(), self.ticks()),
        };
        (start.min(end).min(self.ticks()), self.ticks())
    }
}
