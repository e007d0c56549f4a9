//! A shorter way for most of what is hidden: implicit tasks, and the loops and waits directly inside them.
//!
//! A team waits for each of these events, so they take a few instructions in one cache line. Only an implicit task
//! and one span inside it are kept here. Before any other record they move on to [`Unwritten`](super::unwritten), which
//! is then as if it had had them from the start.

use otrace_format::record::omp::work;
use otrace_format::record::*;

// The bits of its state. The first three say which begins it keeps.
const IMPLICIT: u32 = 1;
const WORK: u32 = 2;
const SYNC: u32 = 4;
/// A loop or wait outside the kept implicit task may end a `single`, and so cannot come this way.
const MAY_END_WORK: u32 = 8;
const CLOSED: u32 = 16;

/// After this many begins, one goes the long way, on which a thread can find that it is time to record again.
pub const BEGINS: u32 = 64;

#[repr(C)]
pub struct Shortcut {
    state: u32,
    begins_left: u32,
    /// The fields of the implicit task's begin, and of the one inside it.
    implicit: u64,
    inner: u64,
}

impl Shortcut {
    /// The most slots and spans that it keeps.
    pub const SIZE: usize = 2;

    pub const fn new() -> Self {
        Self { state: CLOSED, begins_left: 0, implicit: 0, inner: 0 }
    }

    /// Whether it ever takes a record of `kind`.
    #[inline(always)]
    pub const fn is_for(kind: u8) -> bool {
        matches!(
            kind,
            ImplicitBegin::KIND
                | ImplicitEnd::KIND
                | WorkBegin::KIND
                | WorkEnd::KIND
                | SyncBegin::KIND
                | SyncEnd::KIND
        )
    }

    /// Keeps a begin, or cancels one by its end, and returns true. Otherwise the record must go the long way.
    #[inline(always)]
    pub fn take(&mut self, kind: u8, slot: Slot) -> bool {
        let state = self.state;
        let has_inner_room = state & (WORK | SYNC | CLOSED) == 0 && state != MAY_END_WORK;
        // A `single` may have no end.
        let is_single = || {
            Raw::first(&[slot])
                .and_then(Raw::get::<WorkBegin>)
                .is_some_and(|begin| begin.kind == work::SINGLE_EXECUTOR)
        };
        let (bit, fits) = match kind {
            ImplicitBegin::KIND => (IMPLICIT, state & !MAY_END_WORK == 0),
            WorkBegin::KIND => (WORK, has_inner_room && !is_single()),
            SyncBegin::KIND => (SYNC, has_inner_room),
            ImplicitEnd::KIND => return state & (WORK | SYNC) == 0 && self.cancel(IMPLICIT),
            WorkEnd::KIND => return self.cancel(WORK),
            SyncEnd::KIND => return self.cancel(SYNC),
            _ => return false,
        };
        if !fits || self.begins_left == 0 {
            return false;
        }
        *(if bit == IMPLICIT { &mut self.implicit } else { &mut self.inner }) = slot[1];
        (self.state, self.begins_left) = (state | bit, self.begins_left - 1);
        true
    }

    #[inline(always)]
    fn cancel(&mut self, bit: u32) -> bool {
        let is_kept = self.state & bit != 0;
        self.state &= !bit;
        is_kept
    }

    #[inline(always)]
    pub fn has_begins(&self) -> bool {
        self.state & (IMPLICIT | WORK | SYNC) != 0
    }

    /// The begins that it keeps, the outer one first.
    pub fn begins(&self) -> impl Iterator<Item = Slot> + use<> {
        let Self { state, implicit, inner, .. } = *self;
        let all = [
            (IMPLICIT, ImplicitBegin::KIND, implicit),
            (WORK, WorkBegin::KIND, inner),
            (SYNC, SyncBegin::KIND, inner),
        ];
        all.into_iter()
            .filter(move |(bit, ..)| state & bit != 0)
            .map(|(_, kind, fields)| [kind.into(), fields])
    }

    /// Forgets those, and takes no more records until it is opened again.
    #[inline(always)]
    pub fn close(&mut self) {
        self.state = CLOSED;
    }

    /// Takes records again. It must be closed.
    #[inline(always)]
    pub fn open(&mut self, may_end_work: bool) {
        self.state = if may_end_work { MAY_END_WORK } else { 0 };
    }

    /// Allows it [`BEGINS`] more if it has used them up, and returns whether it had.
    #[inline(always)]
    pub fn renew(&mut self) -> bool {
        let is_used_up = self.begins_left == 0;
        if is_used_up {
            self.begins_left = BEGINS;
        }
        is_used_up
    }
}
