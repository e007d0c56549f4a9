//! Follows one ring's records, to know what is open on it and what a pause lets it leave out.
//!
//! Threads go on recording through a pause. Of those records the trace needs only the few that begin
//! something which outlasts the pause or end something older; the replay hides them.

use super::Shared;
use crate::nesting::{Effect, Family, MAX_HOLDS, Stack};
use crate::record::*;

/// Whether it is a section, and the section's id or the lock's address.
pub(super) type HoldKey = (bool, u64);

/// Where a record lies: in the chunk in hand, or from this number up, in `Watch::open`.
type Place = u32;
const EARLIER: Place = 1 << 16;

/// Each record of `slots`, with its place.
fn placed(slots: &[Slot]) -> impl Iterator<Item = (usize, Raw<'_>)> {
    Raw::all(slots)
        .scan(0, |at, record| Some((std::mem::replace(at, *at + record.slots().len()), record)))
}

#[derive(Default)]
pub(super) struct Watch {
    /// The position after the last record followed.
    pub position: u64,
    /// That record's time.
    pub latest: Ticks,
    /// Whether records have been dropped, so that a pop may have lost its push.
    gapped: bool,
    thread: Option<(Ticks, Thread)>,
    stack: Stack<Place>,
    holds: Vec<(HoldKey, Place)>,
    /// The last record, if it leaves the ring in a state: waiting for a mutex, in a gap, or paused.
    state: Vec<Slot>,
    /// The thread's record, then those of the frames, the holds and the state.
    open: Vec<Slot>,
    /// For each slot of the chunk in hand, whether its record can be left out.
    spare: Vec<bool>,
}

impl Watch {
    pub fn stream(&self) -> u32 {
        self.thread.map_or(0, |(_, thread)| thread.stream)
    }

    pub fn thread(&self) -> Vec<Slot> {
        let mut slots = Vec::new();
        self.thread.inspect(|(ticks, thread)| thread.append(*ticks, &mut slots));
        slots
    }

    pub fn open(&self) -> &[Slot] {
        &self.open
    }

    /// Ends a hold that another thread let go of, if it is this ring's.
    pub fn let_go(&mut self, key: HoldKey) -> bool {
        let held = self.holds.iter().position(|hold| hold.0 == key);
        if let Some(index) = held {
            self.holds.remove(index);
            self.save(&[]);
        }
        held.is_some()
    }

    /// Follows a chunk by its `residue`: the records that do not cancel out.
    pub fn follow(&mut self, residue: &[Slot], shared: &mut Shared) {
        self.walk::<false>(residue, shared);
    }

    /// Follows a chunk that a pause bears on, and replaces `kept` with the records that must be written.
    pub fn thin(&mut self, slots: &[Slot], shared: &mut Shared, kept: &mut Vec<Slot>) {
        self.spare.clear();
        self.spare.resize(slots.len(), false);
        self.walk::<true>(slots, shared);
        kept.clear();
        for (_, record) in placed(slots).filter(|(at, _)| !self.spare[*at]) {
            shared.names.note(record);
            kept.extend_from_slice(record.slots());
        }
    }

    /// Makes a pause that began at `since` the control ring's state.
    pub fn stay_paused(&mut self, since: Ticks) {
        Pause {}.append(since, &mut self.state);
        self.save(&[]);
    }

    /// Applies the nesting rules to `slots`.
    fn walk<const THIN: bool>(&mut self, slots: &[Slot], shared: &mut Shared) {
        let mut last = None;
        for (at, record) in placed(slots) {
            // Where the thing began that this record, and it alone, ends; or the record's own place.
            let began = match Effect::of(record) {
                Effect::Open(family, key) => {
                    if let Some(index) = self.stack.outlived_by(family, key) {
                        self.stack.close(index);
                    }
                    self.stack.push(family, key, at as Place);
                    None
                }
                Effect::Close(family) if self.stack.ends_too_deep(family) => None,
                Effect::Close(family) => match self.stack.ended_by(family) {
                    Some(index) => self.close(index),
                    None => {
                        shared.extra_pops += u64::from(family.is_loose() && !self.gapped);
                        None
                    }
                },

                Effect::Schedule { prior, next } => {
                    let turn = self.stack.turn(prior, next);
                    let began = turn.close.map_or(Some(at as Place), |index| self.close(index));
                    if turn.open {
                        self.stack.push(Family::Task, next.id(), at as Place);
                    }
                    began.filter(|_| !turn.open)
                }
                Effect::None => self.other(record, at as Place, shared),
            };
            // Only the next record shows that the wait for a mutex ended within the pause.
            if let Some(asked) = last.replace(record)
                && THIN
                && asked.kind() == MutexAcquire::KIND
            {
                self.spare[at - asked.slots().len()] =
                    shared.pauses.hide(asked.ticks(), record.ticks());
            }
            if THIN
                && let Some(began) =
                    began.filter(|began| *began < EARLIER).map(|began| began as usize)
                && shared.pauses.hide(Ticks(slots[began][0] >> 8), record.ticks())
                && !self.ends_kept_wait(slots, began)
            {
                (self.spare[began], self.spare[at]) = (true, true);
            }
        }
        let state = last.filter(|last| matches!(last.kind(), MutexAcquire::KIND | GapBegin::KIND));
        self.state.clear();
        self.state.extend_from_slice(state.map_or(&[], Raw::slots));
        self.save(slots);
    }

    /// Whether the record at `at` follows a request for a mutex that stays in the trace. Without it, the
    /// thread would seem to be waiting still.
    fn ends_kept_wait(&self, slots: &[Slot], at: usize) -> bool {
        let asks =
            |slots| Raw::first(slots).is_some_and(|first| first.kind() == MutexAcquire::KIND);
        match at.checked_sub(slots_of(MutexAcquire::KIND)) {
            Some(before) => asks(&slots[before..]) && !self.spare[before],
            None => at == 0 && asks(&self.state),
        }
    }

    /// Closes a frame, and returns where it began if nothing lay above it.
    #[inline(always)]
    fn close(&mut self, index: usize) -> Option<Place> {
        let began = (index + 1 == self.stack.frames.len()).then(|| self.stack.frames[index].value);
        self.stack.close(index);
        began
    }

    /// Follows a record that opens and closes no frame.
    #[inline(always)]
    fn other(&mut self, record: Raw<'_>, at: Place, shared: &mut Shared) -> Option<Place> {
        match record.kind() {
            MutexAcquired::KIND => {
                self.hold((false, { record.fields::<MutexAcquired>().lock }.0), at)
            }
            SectionStart::KIND => {
                self.hold((true, record.fields::<SectionStart>().section.into()), at)
            }
            MutexReleased::KIND => {
                return self.release((false, { record.fields::<MutexReleased>().lock }.0), shared);
            }
            SectionStop::KIND => {
                return self.release((true, record.fields::<SectionStop>().section.into()), shared);
            }
            Allocate::KIND | Free::KIND => shared.live.note(record),
            Thread::KIND | ThreadExit::KIND | GapBegin::KIND => self.restart(record, shared),
            Pause::KIND | Stop::KIND => shared.pauses.pause(record.ticks()),
            Resume::KIND => shared.pauses.resume(record.ticks()),
            GapEnd::KIND | UserCounter::KIND | MutexAcquire::KIND => {}
            DeviceKernel::KIND | DeviceCopy::KIND => {}
            _ => return Some(at),
        }
        None
    }

    fn hold(&mut self, key: HoldKey, at: Place) {
        if self.holds.len() < MAX_HOLDS && !(key.0 && self.holds.iter().any(|hold| hold.0 == key)) {
            self.holds.push((key, at));
        }
    }

    fn release(&mut self, key: HoldKey, shared: &mut Shared) -> Option<Place> {
        let index = self.holds.iter().rposition(|hold| hold.0 == key);
        if index.is_none() {
            shared.strays.push(key);
        }
        index.map(|index| self.holds.remove(index).1)
    }

    /// Follows a record after which nothing is known to be open, or by which a thread says more of itself.
    #[cold]
    fn restart(&mut self, record: Raw<'_>, shared: &mut Shared) {
        if let Some(thread) = record.get::<Thread>() {
            shared.threads.extend_from_slice(record.slots());
            let same = self.stream() == thread.stream;
            self.thread = Some((record.ticks(), thread));
            if same {
                return;
            }
        } else if record.kind() == ThreadExit::KIND {
            self.thread = None;
        }
        self.gapped = record.kind() == GapBegin::KIND;
        self.stack.clear();
        self.holds.clear();
    }

    /// Copies the records of all that is open out of `slots`, which are about to be reused.
    fn save(&mut self, slots: &[Slot]) {
        let mut open = self.thread();
        let frames = self.stack.frames.iter_mut().map(|frame| &mut frame.value);
        for place in frames.chain(self.holds.iter_mut().map(|hold| &mut hold.1)) {
            let from = match place.checked_sub(EARLIER) {
                Some(earlier) => &self.open[earlier as usize..],
                None => &slots[*place as usize..],
            };
            *place = EARLIER + open.len() as Place;
            open.extend_from_slice(Raw::first(from).map_or(&[], Raw::slots));
        }
        open.extend_from_slice(&self.state);
        self.open = open;
    }
}
