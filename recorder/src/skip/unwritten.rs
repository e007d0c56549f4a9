//! The begins that a thread keeps aside while its events are hidden.
//!
//! An end that matches the last of them cancels it. Any record that these rules do not cover is written, after all
//! that is kept aside. So what is open on the thread comes out as if every record had been written.

use otrace_format::nesting::{proves_work_over, turn_of};
use otrace_format::record::omp::work;
use otrace_format::record::*;

use super::shortcut::Shortcut;

/// Together with a wait, they fit the smallest ring.
const MAX_ENTRIES: usize = 32;
const MAX_UNWRITTEN_SLOTS: usize = 128;

/// The id of no task.
const UNKNOWN: u64 = u64::MAX;

#[derive(Clone, Copy)]
struct UnwrittenBegin {
    /// For a task or an implicit task, the task that it suspended. For a hold, its lock.
    key: u64,
    /// Its family's index.
    family: u8,
    /// Its first slot.
    start: u8,
}

#[repr(C)]
pub struct Unwritten {
    /// The index of the last entry. Entry 0 stands for all that is in the ring.
    ///
    /// These two are whole words. The compiler may load a word to get at a byte. If that byte has just been stored, the
    /// load waits for all earlier stores, and those of an OpenMP runtime take long.
    depth: usize,
    length: usize,
    /// Whether the ring's last record starts a wait, so that another must be written to end it.
    has_written_wait: bool,
    /// The slots of `wait` that are in use.
    wait_slots: u8,
    /// Whether the ring's innermost frame may be a `single` that reports no end, which a barrier must then end.
    may_be_in_work: bool,
    running: u64,
    entries: [UnwrittenBegin; MAX_ENTRIES],
    slots: [Slot; MAX_UNWRITTEN_SLOTS],
    wait: [Slot; MAX_SLOTS],
}

impl Unwritten {
    /// For a thread of whose records so far nothing is known.
    pub const fn new() -> Self {
        Self {
            depth: 0,
            length: 0,
            has_written_wait: true,
            wait_slots: 0,
            may_be_in_work: true,
            running: UNKNOWN,
            entries: [UnwrittenBegin { key: 0, family: u8::MAX, start: 0 }; _],
            slots: [[0; 2]; _],
            wait: [[0; 2]; _],
        }
    }

    /// Notes that the thread has written records that it has not seen. It keeps nothing aside.
    pub fn forget_ring(&mut self) {
        (self.has_written_wait, self.may_be_in_work, self.running) = (true, true, UNKNOWN);
    }

    /// Drops `record` or keeps it aside, and returns true. Otherwise the caller must write it.
    #[inline(always)]
    pub fn take(&mut self, row: &Row, record: &[Slot]) -> bool {
        self.wait_slots = 0;
        if row.pause == InPause::Kept || (self.has_written_wait && row.span != SpanRole::Waits) {
            return false;
        }
        let raw = || Raw::first(record);
        match row.span {
            SpanRole::Instant | SpanRole::Backdated => true,
            SpanRole::Detail => self.depth > 0 && self.append(record),
            SpanRole::Waits => {
                self.wait[..record.len()].copy_from_slice(record);
                self.wait_slots = record.len() as u8;
                true
            }
            SpanRole::Opens(Family::Implicit) => self.suspend(Family::Implicit, 0, record),
            SpanRole::Opens(family @ (Family::Work | Family::Masked | Family::Sync)) => {
                (!self.may_end_work() || self.end_work_before(record[0]))
                    && self.push(family, 0, record)
            }
            SpanRole::Opens(family) => self.push(family, 0, record),
            SpanRole::Closes(Family::Implicit) => {
                if self.is_top(Family::Work) {
                    self.end_single();
                }
                self.resume(Family::Implicit, self.top().key)
            }
            SpanRole::Closes(family) => self.pop(family),
            SpanRole::SwitchesTask => match raw().and_then(turn_of) {
                Some((_, next)) if row.kind == TaskSwitch::KIND => {
                    let is_new = self.running != UNKNOWN && ![0, self.running].contains(&next.id());
                    is_new && self.suspend(Family::Task, next.id(), record)
                }
                Some((_, next)) if row.kind == TaskEnd::KIND => {
                    self.resume(Family::Task, next.id())
                }
                _ => false,
            },
            // Unlike a mutex, a section may be stopped by another thread.
            SpanRole::Holds(Family::Mutex) => {
                raw().is_some_and(|raw| self.push(Family::Mutex, raw.key(), record))
            }
            SpanRole::Releases(family) => {
                raw().is_some_and(|raw| self.top().key == raw.key()) && self.pop(family)
            }
            SpanRole::Holds(_) | SpanRole::Control => false,
        }
    }

    /// Opens `shortcut`, if any begins that it may then keep could be taken here too.
    #[inline(always)]
    pub fn open(&self, shortcut: &mut Shortcut) {
        if !self.has_written_wait
            && self.wait_slots == 0
            && self.depth + Shortcut::SIZE < MAX_ENTRIES
            && self.length + Shortcut::SIZE <= MAX_UNWRITTEN_SLOTS
        {
            shortcut.open(self.may_end_work());
        }
    }

    /// Whether the innermost frame may be a `single` that the next construct ends.
    #[inline(always)]
    fn may_end_work(&self) -> bool {
        self.is_top(Family::Work) || (self.depth == 0 && self.may_be_in_work)
    }

    #[inline(always)]
    fn top(&self) -> UnwrittenBegin {
        self.entries[self.depth % MAX_ENTRIES]
    }

    #[inline(always)]
    fn is_top(&self, family: Family) -> bool {
        self.top().family == family.index() as u8
    }

    #[inline(always)]
    fn append(&mut self, record: &[Slot]) -> bool {
        let start = self.length;
        let Some(place) = self.slots.get_mut(start..start + record.len()) else { return false };
        place.copy_from_slice(record);
        self.length += record.len();
        true
    }

    #[inline(always)]
    fn push(&mut self, family: Family, key: u64, record: &[Slot]) -> bool {
        let (depth, start) = (self.depth + 1, self.length as u8);
        let fits = depth < MAX_ENTRIES && self.append(record);
        if fits {
            self.entries[depth] = UnwrittenBegin { key, family: family.index() as u8, start };
            self.depth = depth;
        }
        fits
    }

    #[inline(always)]
    fn pop(&mut self, family: Family) -> bool {
        let matches = self.is_top(family);
        if matches {
            (self.length, self.depth) = (self.top().start.into(), self.depth - 1);
        }
        matches
    }

    /// Keeps a begin after which `next` is the running task.
    #[inline(always)]
    fn suspend(&mut self, family: Family, next: u64, record: &[Slot]) -> bool {
        let fits = self.push(family, self.running, record);
        if fits {
            self.running = next;
        }
        fits
    }

    /// Cancels the last begin, if it suspended `next`.
    #[inline(always)]
    fn resume(&mut self, family: Family, next: u64) -> bool {
        let matches = self.top().key == next && self.pop(family);
        if matches {
            self.running = next;
        }
        matches
    }

    /// Cancels a `single` that the begin in `slot` shows to be over. Returns false if that may be in the ring.
    #[cold]
    fn end_work_before(&mut self, slot: Slot) -> bool {
        if !Raw::first(&[slot]).is_some_and(proves_work_over) {
            return true;
        }
        self.end_single();
        self.depth > 0 || !self.may_be_in_work
    }

    #[cold]
    fn end_single(&mut self) {
        let begin = self.slots[..self.length].get(self.top().start.into()..);
        let begin = begin.and_then(Raw::first).and_then(Raw::get::<WorkBegin>);
        if begin.is_some_and(|begin| begin.kind == work::SINGLE_EXECUTOR) {
            self.pop(Family::Work);
        }
    }

    /// How many slots [`flush`](Self::flush) would write.
    pub fn slots(&self) -> usize {
        self.length + usize::from(self.wait_slots)
    }

    /// Gives `write` each record that is kept aside, and forgets them.
    pub fn flush(&mut self, write: &mut dyn FnMut(&[Slot])) {
        let kept = [&self.slots[..self.length], &self.wait[..self.wait_slots.into()]];
        kept.into_iter().flat_map(Raw::all).for_each(|record| write(record.slots()));
        if self.slots() > 0 {
            (self.has_written_wait, self.may_be_in_work) = (self.wait_slots > 0, true);
        }
        (self.depth, self.length, self.wait_slots) = (0, 0, 0);
    }

    /// Notes that `record` has been written.
    pub fn note_written(&mut self, record: Raw<'_>) {
        let span = record.row().span;
        self.has_written_wait = span == SpanRole::Waits;
        self.may_be_in_work = match span {
            SpanRole::Closes(Family::Work) => false,
            SpanRole::Opens(Family::Sync) => self.may_be_in_work && !proves_work_over(record),
            SpanRole::Closes(Family::Sync) | SpanRole::Instant => self.may_be_in_work,
            _ => true,
        };
        match span {
            SpanRole::Opens(Family::Implicit) => self.running = 0,
            SpanRole::Closes(Family::Implicit) | SpanRole::Control => self.running = UNKNOWN,
            SpanRole::SwitchesTask => {
                self.running = turn_of(record).map_or(UNKNOWN, |(_, next)| next.id());
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use otrace_format::nesting::{Effect, Stack};
    use otrace_format::record::omp::{status, sync};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Appends the records of a construct that `choices` picks, with others inside it.
    fn construct(choices: &mut dyn Iterator<Item = u8>, running: u64, out: &mut Vec<Slot>) {
        let Some(choice) = choices.next() else { return };
        // Each record has its place as its time, which tells it from the others.
        fn put(record: impl Record, out: &mut Vec<Slot>) {
            record.append(Ticks(out.len() as u64), out);
        }
        let mut inside = |running, out: &mut Vec<Slot>| {
            (0..choice / 16 % 3).for_each(|_| construct(choices, running, out));
        };
        let (site, lock) = (SiteId(1), Word(out.len() as u64));
        match choice % 16 {
            0..=1 => {
                put(ParallelBegin::default(), out);
                put(ImplicitBegin::default(), out);
                inside(0, out);
                put(ImplicitEnd {}, out);
                put(ParallelEnd {}, out);
            }
            // As GCC has it: with no end, and perhaps with no barrier.
            2 if running == 0 => {
                put(WorkBegin { site, kind: work::SINGLE_EXECUTOR, count: 1 }, out)
            }
            3..=4 if running == 0 => {
                put(SyncBegin { site, kind: sync::BARRIER_EXPLICIT }, out);
                put(SyncEnd { kind: sync::BARRIER_EXPLICIT }, out);
            }
            5..=7 => {
                let task = TaskWord::new(site, 1, out.len() as u32);
                put(TaskSwitch { next: task.with(status::SWITCH) }, out);
                inside(task.id(), out);
                put(TaskEnd { next: TaskWord(running).with(status::COMPLETE) }, out);
            }
            8..=9 => {
                put(KernelBegin::default(), out);
                inside(running, out);
                put(KernelEnd {}, out);
            }
            10 => put(RangeBegin::default(), out),
            11 => put(RangeEnd {}, out),
            12 => {
                put(MutexAcquire { site, kind: 1, lock }, out);
                put(MutexAcquired { site, kind: 1, lock }, out);
                put(MutexReleased { lock }, out);
            }
            13..=14 if running == 0 => {
                put(WorkBegin { site, kind: work::LOOP_STATIC, count: choice.into() }, out);
                // No barrier or worksharing construct may lie directly inside it.
                let mut body =
                    [choice / 16].into_iter().filter(|it| !matches!(it, 2..=4 | 13..=14));
                construct(&mut body, running, out);
                put(WorkEnd {}, out);
            }
            _ => put(UserMark::default(), out),
        }
    }

    /// The times of the begins that are open after `slots`, and of a wait with which they end.
    fn open_after(slots: &[Slot]) -> Vec<Ticks> {
        let mut stack = Stack::default();
        for record in Raw::all(slots) {
            let (ended, opened) = match Effect::of(record) {
                Effect::None => (None, None),
                Effect::Open(family, key) => (stack.outlived_by(family, key), Some((family, key))),
                Effect::Close(family) => (stack.ended_by(family), None),
                Effect::Schedule { prior, next } => {
                    let turn = stack.turn(prior, next);
                    (turn.close, turn.open.then_some((Family::Task, next.id())))
                }
            };
            ended.inspect(|index| stack.close(*index));
            opened.map(|(family, key)| stack.push(family, key, record.ticks()));
        }
        // Where only loose frames lie above it, a `single` may end later than it would have.
        stack.frames.retain(|frame| frame.family != Family::Work);
        let wait = Raw::all(slots).last().filter(|last| last.row().span == SpanRole::Waits);
        stack.frames.iter().map(|frame| frame.value).chain(wait.map(Raw::ticks)).collect()
    }

    /// What reaches the ring, if the records from slot `from` on are hidden, and how many took the shortcut.
    fn written_with(slots: &[Slot], from: u64, has_shortcut: bool) -> (Vec<Slot>, usize) {
        let (mut unwritten, mut shortcut) = (Unwritten::new(), Shortcut::new());
        let (mut ring, mut shortened) = (Vec::new(), 0);
        let close = |shortcut: &mut Shortcut, unwritten: &mut Unwritten| {
            for slot in shortcut.begins() {
                assert!(unwritten.take(Raw::first(&[slot]).unwrap().row(), &[slot]));
            }
            shortcut.close();
        };
        for record in Raw::all(slots) {
            if shortcut.take(record.kind(), record.slots()[0]) {
                shortened += 1;
                continue;
            }
            close(&mut shortcut, &mut unwritten);
            if record.ticks().0 < from || !unwritten.take(record.row(), record.slots()) {
                unwritten.flush(&mut |kept| ring.extend(kept));
                ring.extend(record.slots());
                unwritten.note_written(record);
            } else if has_shortcut {
                shortcut.renew();
                unwritten.open(&mut shortcut);
            }
        }
        close(&mut shortcut, &mut unwritten);
        unwritten.flush(&mut |kept| ring.extend(kept));
        (ring, shortened)
    }

    fn written(slots: &[Slot], from: u64) -> Vec<Slot> {
        written_with(slots, from, false).0
    }

    /// The shortcut keeps no time.
    fn untimed(slots: &[Slot]) -> Vec<(u8, u64)> {
        Raw::all(slots).map(|record| (record.kind(), record.slots()[0][1])).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn the_same_spans_are_open_as_if_every_record_were_written(
            choices: Vec<u8>, from in 0..40u64, cut in 0..200usize,
        ) {
            let (mut choices, mut slots) = (choices.into_iter().peekable(), Vec::new());
            while choices.peek().is_some() {
                construct(&mut choices, 0, &mut slots);
            }
            let slots = &slots[..cut.min(slots.len())];
            prop_assert_eq!(open_after(&written(slots, from)), open_after(slots));
            prop_assert_eq!(untimed(&written_with(slots, from, true).0), untimed(&written(slots, from)));
        }
    }

    #[test]
    fn a_loop_of_whole_constructs_writes_nothing() {
        let mut slots = Vec::new();
        for _ in 0..100 {
            // A region with a single and a barrier; a task with a lock and a mark; a kernel with a region.
            let mut choices = [32, 2, 3, 37, 12, 15, 24, 16, 2].into_iter();
            (0..3).for_each(|_| construct(&mut choices, 0, &mut slots));
        }
        assert!(slots.len() > 2000 && written(&slots, 0).len() < 20);
    }

    #[test]
    fn nearly_all_that_lies_in_plain_regions_takes_the_shortcut() {
        let mut slots = Vec::new();
        // A region with a loop and a barrier has 8 records, of which 2 are its own.
        (0..1000).for_each(|_| construct(&mut [32, 45, 3].into_iter(), 0, &mut slots));
        assert!(written_with(&slots, 0, true).1 > 5700);
    }
}
