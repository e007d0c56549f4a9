//! A busy thread's share of the drain's work.
//!
//! Its records are still in its core's cache, and however many threads there are, the one drain is left with
//! little more than the writing.

use otrace_format::nesting::Effect;
use otrace_format::pack::{DRAFT_SLOTS, Draft, Drafter};
use otrace_format::record::{MAX_SLOTS, MutexAcquire, Raw, Record, Slot, TaskSwitch};
use otrace_format::ring::{Producer, Ring};

use crate::host;
use crate::session::{self, Mapped};

/// The most that is ever due.
const MOST: usize = DRAFT_SLOTS as usize + 4 * MAX_SLOTS;

/// What a thread needs to draft its ring's records.
pub struct Drafting {
    records: Ring<'static>,
    drafts: Producer<'static>,
    /// The position after the last record that it has drafted, or has left to the drain.
    done: u64,
    drafter: Drafter,
    draft: Draft,
    spare: Vec<Slot>,
}

/// Whether `record` starts a span. A thread drafts before such a record and after any other, so that the time
/// it takes is in no innermost span.
pub fn starts_span(record: Raw<'_>) -> bool {
    matches!(Effect::of(record), Effect::Open(..))
        || matches!(record.kind(), TaskSwitch::KIND | MutexAcquire::KIND)
}

impl Drafting {
    /// `None` if `ring` takes no drafts, or memory is short.
    pub fn new(ring: Mapped) -> Option<Self> {
        let drafts = Producer::new(ring.drafts()?);
        let (drafter, draft, mut spare) = (Drafter::new()?, Draft::with_room()?, Vec::new());
        spare.try_reserve_exact(MOST).ok()?;
        Some(Self { records: ring.ring(), drafts, done: 0, drafter, draft, spare })
    }

    /// The position at which the next draft is due. A quiet thread never gets there: the drain comes first.
    pub fn due(&self) -> u64 {
        self.done.max(self.records.consumed()) + DRAFT_SLOTS
    }

    /// Drafts the records before `position`, if that is due.
    pub fn catch_up(&mut self, position: u64) {
        let first = self.due() - DRAFT_SLOTS;
        let count = position.saturating_sub(first) as usize;
        if count < DRAFT_SLOTS as usize {
            return;
        }
        self.done = position;
        // Only the drain knows what a pause leaves out.
        if count <= MOST && !session::is_paused() && self.drafts.room() >= DRAFT_SLOTS {
            host::cold(|| {
                let slots = self.records.read(first, count, &mut self.spare);
                self.drafter.draft(first, slots, &mut self.draft);
                self.draft.send(&mut self.drafts);
            });
        }
    }
}
