//! What a thread does with each record in a pause or under a budget.

use otrace_format::record::{
    Counted, Family, ImplicitBegin, InPause, Raw, Record, Row, Slot, SpanRole, ThreadExit, Ticks,
};

use super::counts::Counts;
use super::mode::{Mode, ModeClock};
use super::pace::{EventCost, Pace};
use super::shortcut::{self, Shortcut};
use super::unwritten::Unwritten;
use crate::clock::Clock;

/// A thread that is counting, and begins no counted span, reads the clock at one in this many begins and instants.
const LOOK_EVERY: u32 = 64;

/// What a thread needs only under a budget.
#[repr(C)]
struct Budget {
    /// All the thread's events, to tell the age of a span without the clock.
    events: u64,
    until_look: u32,
    pace: Pace,
    counts: Counts,
}

impl Budget {
    /// Whether the thread is in a span that is short enough to be recorded or left out as a whole.
    #[inline(always)]
    fn is_in_step(&self) -> bool {
        self.counts
            .innermost_began()
            .is_some_and(|began| self.events - began < self.pace.step_events)
    }
}

/// One thread's state.
#[repr(C)]
pub struct Skipper {
    /// It must be [closed](Self::close_shortcut) before a record goes the long way.
    pub shortcut: Shortcut,
    clock: ModeClock,
    budget: Option<Box<Budget>>,
    /// The time of its ring's last record.
    pub latest: Ticks,
    /// Whether its ring is dropping records, so that nobody else may write to it.
    pub is_in_gap: bool,
    unwritten: Unwritten,
}

/// Whether a stretch may start or end just before a record. Only a region's primary thread knows of its start.
#[inline(always)]
fn is_edge(row: &Row) -> bool {
    match row.span {
        SpanRole::Opens(family) => family != Family::Implicit,
        SpanRole::Instant | SpanRole::Waits | SpanRole::SwitchesTask => {
            row.pause == InPause::Dropped
        }
        _ => false,
    }
}

impl Skipper {
    pub(super) const fn new() -> Self {
        let (clock, unwritten) = (ModeClock::FIRST, Unwritten::new());
        Self {
            shortcut: Shortcut::new(),
            clock,
            budget: None,
            latest: Ticks(0),
            is_in_gap: false,
            unwritten,
        }
    }

    /// Keeps the thread's cost within `share` of the run time. Returns `None` if there is no memory.
    pub fn set_budget(&mut self, share: f64, cost: EventCost, clock: &Clock) -> Option<()> {
        let pace = Pace::new(share, cost, clock);
        let counts = Counts::new(pace.timing_spacing(share, cost))?;
        self.budget = Some(Box::new(Budget { events: 0, until_look: 0, pace, counts }));
        Some(())
    }

    #[inline(always)]
    pub fn mode(&self) -> Mode {
        self.clock.mode
    }

    /// Whether the thread can go without it until the next pause.
    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.budget.is_none() && self.mode() == Mode::Recording
    }

    /// Follows the begins that took the shortcut.
    #[inline(always)]
    pub fn close_shortcut(&mut self) {
        if self.shortcut.has_begins() {
            self.take_begins();
        }
        self.shortcut.close();
    }

    #[cold]
    #[inline(never)]
    fn take_begins(&mut self) {
        for slot in self.shortcut.begins() {
            // They are not counted, and so need no time.
            Raw::first(&[slot]).map(|record| self.take(record.row(), &[slot], || Ticks(0)));
        }
    }

    /// Accounts for the events that took the shortcut, if it has had its share of them.
    #[inline(always)]
    pub fn renew_shortcut(&mut self) {
        if self.shortcut.renew()
            && let Some(budget) = &mut self.budget
        {
            budget.events += 2 * u64::from(shortcut::BEGINS);
            budget.until_look = 1;
        }
    }

    /// After a record that it has taken: lets the next ones take the shortcut, if they can.
    #[inline(always)]
    pub fn open_shortcut(&mut self) {
        self.unwritten.open(&mut self.shortcut);
    }

    /// While it is recording: pays for a record at `now`, and returns whether to start counting before it.
    #[inline(always)]
    pub fn pay(&mut self, row: &Row, record: &[Slot], now: Ticks) -> bool {
        let Some(budget) = &mut self.budget else { return false };
        if let Some(ImplicitBegin { size, .. }) = Raw::first(record).and_then(Raw::get) {
            budget.pace.join_team(size);
        }
        // The others are written in any case.
        if row.pause == InPause::Dropped {
            budget.pace.pay(now);
        }
        is_edge(row)
            && Pace::is_over_budget(now)
            && (!budget.is_in_step() || budget.pace.cannot_wait(now))
    }

    /// Unless it is recording: whether the thread must ask [`should_resume`](Self::should_resume) and
    /// [`is_full`](Self::is_full) before this record. It says so when the clock is about to be read anyway.
    #[inline(always)]
    pub fn must_look(&mut self, row: &Row, record: &[Slot]) -> bool {
        let (true, Some(budget)) = (is_edge(row), &mut self.budget) else { return false };
        let key = Counted::key_of(row.kind, record[0]);
        if key.is_some() && budget.counts.is_full() {
            return true;
        }
        if budget.is_in_step() || self.clock.mode == Mode::Paused {
            return false;
        }
        if let Some(key) = key {
            return budget.counts.is_due(key);
        }
        budget.until_look = budget.until_look.wrapping_sub(1) % LOOK_EVERY;
        budget.until_look == 0
    }

    /// While it is counting: whether to resume recording before `record`, at `now`.
    pub fn should_resume(&self, record: Raw<'_>, now: Ticks) -> bool {
        is_edge(record.row())
            && !Pace::is_over_budget(now)
            && !self.budget.as_ref().is_some_and(|it| it.is_in_step())
    }

    /// Whether it must be flushed before the next record.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.budget.as_ref().is_some_and(|budget| budget.counts.is_full())
    }

    /// Follows a record, and returns whether that is all. Otherwise the caller must write it.
    #[inline(always)]
    pub fn take(&mut self, row: &Row, record: &[Slot], now: impl FnOnce() -> Ticks) -> bool {
        let clock = self.clock;
        if let Some(Budget { events, counts, .. }) = self.budget.as_deref_mut() {
            *events += 1;
            let left_out = || clock.left_out(now);
            match (row.span, Counted::key_of(row.kind, record[0])) {
                (SpanRole::Opens(Family::Implicit), _) => {
                    counts.open(Family::Implicit, 0, *events, 0)
                }
                (SpanRole::Opens(family), Some(key)) if clock.mode == Mode::Counting => {
                    counts.count(family, key, *events, left_out)
                }
                (SpanRole::Opens(family), Some(key)) => {
                    counts.open(family, key, *events, left_out())
                }
                (SpanRole::Closes(family), _)
                    if family == Family::Implicit || Counted::counts(family) =>
                {
                    counts.close(family, left_out)
                }
                _ => {}
            }
        }
        clock.mode != Mode::Recording && self.unwritten.take(row, record)
    }

    /// Gives `write` what must be in the ring before `record`, which the thread writes at `now`.
    pub fn flush_before(&mut self, record: Raw<'_>, now: Ticks, write: &mut dyn FnMut(&[Slot])) {
        if let (ThreadExit::KIND, Some(budget)) = (record.kind(), &mut self.budget) {
            budget.counts.flush(self.clock.left_out(|| now), usize::MAX, write);
            budget.counts.close_all();
        }
        if self.mode() != Mode::Recording {
            if !matches!(record.row().span, SpanRole::Instant | SpanRole::Backdated) {
                self.unwritten.flush(write);
            }
            self.unwritten.note_written(record);
        }
    }

    /// Gives `write` all that it has kept, within `room` slots, and takes on the mode of `current`, which was
    /// read before `now`. Returns whether all fitted.
    pub fn flush(
        &mut self,
        current: ModeClock,
        now: Ticks,
        room: usize,
        write: &mut dyn FnMut(&[Slot]),
    ) -> bool {
        self.close_shortcut();
        let Some(room) = room.checked_sub(self.unwritten.slots()) else { return false };
        // The counts come first, since nothing may follow a wait, or part a begin from its details.
        let left_out = current.left_out(|| now);
        if self.budget.as_mut().is_some_and(|budget| !budget.counts.flush(left_out, room, write)) {
            return false;
        }
        self.unwritten.flush(write);
        if std::mem::replace(&mut self.clock, current).mode == Mode::Recording {
            self.unwritten.forget_ring();
        }
        true
    }
}
