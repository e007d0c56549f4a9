//! The hot path: from a callback into its thread's ring.

mod gated;
mod upkeep;

use std::time::Instant;

use otrace_format::record::{
    GapBegin, GapEnd, LabelId, Raw, Record, RegionId, SiteId, Slot, Stall, TaskWord, Thread, Ticks,
    slots_of,
};
use otrace_format::ring::Producer;
use otrace_job::settings::OnFull;

use self::upkeep::Upkeep;
use crate::clock::Clock;
use crate::intern::{self, Guesses};
use crate::range_stack::RangeStack;
use crate::rings::{MARGIN, RingMemory};
use crate::session::{self, CpuSet, STALL_TIMEOUT, Session};
use crate::skip::Gate;
use crate::{config, os};

/// In a program that pauses, a thread looks for a pause once in this many slots.
const PAUSE_CHECK_SLOTS: u64 = 64;

/// The writing end of one ring, and the counters from which its ids come. A thread that exits leaves it to the next.
///
/// The fields that most events use come first, in two cache lines.
#[repr(C, align(128))]
pub struct Writer {
    producer: Producer<'static>,
    clock: Clock,
    /// The time of the last record.
    latest: Ticks,
    /// The ring's gate, while it is active.
    gate: Option<&'static Gate>,
    /// The task to which the thread last switched.
    pub running: u64,
    tasks: u32,
    regions: u32,
    number: u16,
    /// Whether the thread has recorded its binding since OpenMP placed it.
    pub placed: bool,
    /// For a source that follows which of a region's ends the thread has reported. It starts as 0.
    pub region_ends: u8,
    upkeep: Upkeep,
    /// A record that starts before this position fits, and the drain need not be woken for it.
    limit: u64,
    /// The position before which the ring's memory is safe to write.
    prepared: u64,
    /// For a source that keeps more with a ring than a thread-local may hold. It starts as null.
    pub source_state: *mut (),
    /// The thread that has the ring.
    thread: Thread,
    /// While records are being dropped: how many.
    gap: Option<u64>,
    /// Whether the thread's `Thread` record fell into the gap.
    unannounced: bool,
    ring: &'static RingMemory,
    session: &'static Session,
    /// For the labels of the most frequent events.
    pub guesses: Guesses,
    /// The thread's open ranges that belong to domains.
    pub ranges: RangeStack,
}

// SAFETY: `source_state` passes from thread to thread with the rest, and only its owner uses it.
unsafe impl Send for Writer {}

impl Writer {
    /// The writer of `ring`.
    pub fn new(session: &'static Session, ring: &'static RingMemory) -> Self {
        let mut writer = Self {
            producer: Producer::new(ring.ring()),
            limit: 0,
            prepared: 0,
            gate: None,
            region_ends: 0,
            upkeep: Upkeep::default(),
            clock: config::get().clock,
            latest: Ticks(0),
            running: 0,
            source_state: std::ptr::null_mut(),
            tasks: 0,
            regions: 0,
            number: ring.number,
            placed: false,
            thread: Thread::default(),
            gap: None,
            unannounced: false,
            ring,
            session,
            guesses: Guesses::default(),
            ranges: RangeStack::default(),
        };
        writer.apply_budget();
        writer
    }

    /// Stamps `record` with the time and commits it.
    #[inline(always)]
    pub fn write<R: Record>(&mut self, record: R) {
        let (clock, latest) = (&self.clock, &mut self.latest);
        let stamped = || {
            *latest = clock.counter();
            record.to_slots(*latest)
        };
        if !self.producer.try_push(slots_of(R::KIND), stamped) {
            self.write_slow(record);
        }
    }

    /// Commits `record` with a time from [`now`](Self::now), or with the last record's if that is later.
    #[inline(always)]
    pub fn write_at<R: Record>(&mut self, ticks: Ticks, record: R) {
        let ticks = ticks.max(self.latest);
        if self.producer.try_push(slots_of(R::KIND), || record.to_slots(ticks)) {
            self.latest = ticks;
        } else {
            self.write_at_slow(ticks, record);
        }
    }

    /// Commits `record` with the time of the last one, when none of the program's code has run between them.
    #[inline(always)]
    pub fn write_tied<R: Record>(&mut self, record: R) {
        self.write_at(self.latest, record);
    }

    /// The time.
    #[inline(always)]
    pub fn now(&self) -> Ticks {
        self.clock.now()
    }

    /// The ring position of the next record.
    #[inline(always)]
    pub fn position(&self) -> u64 {
        self.producer.position()
    }

    // `extern "C"` cannot unwind, so a callback can jump here and needs no frame of its own.
    // Over budget these two are the hot path, so they are not cold.
    #[inline(never)]
    extern "C" fn write_slow<R: Record>(&mut self, record: R) {
        match self.gate {
            Some(gate) => self.pass_gate(gate, record, Ticks::MAX),
            None => self.write_ungated(record, Ticks::MAX),
        }
    }

    #[inline(never)]
    extern "C" fn write_at_slow<R: Record>(&mut self, ticks: Ticks, record: R) {
        match self.gate {
            Some(gate) => self.pass_gate(gate, record, ticks),
            None => self.write_ungated(record, ticks),
        }
    }

    /// A `time` of `Ticks::MAX` is now.
    #[cold]
    #[inline(never)]
    extern "C" fn write_ungated<R: Record>(&mut self, record: R, time: Ticks) {
        let time = Some(time).filter(|time| *time != Ticks::MAX);
        self.write_slots(&mut record.to_slots(Ticks(0))[..slots_of(R::KIND)], time);
        if session::is_paused() {
            self.activate_gate();
        }
    }

    /// Writes a record whose time is still 0, when other work may be due or the clock is not the counter.
    #[inline(never)]
    fn write_slots(&mut self, record: &mut [Slot], time: Option<Ticks>) {
        if self.producer.position() >= self.limit && !self.make_room() {
            return;
        }
        // Upkeep comes before a record that starts a span and after any other, so that it lengthens no
        // innermost span.
        let is_due = self.producer.position() + record.len() as u64 >= self.upkeep.due;
        let starts_span = is_due && Raw::first(record).is_some_and(Raw::starts_span);
        if starts_span {
            self.check_upkeep();
        }
        self.latest = time.map_or_else(|| self.clock.now(), |time| time.max(self.latest));
        record[0][0] |= self.latest.0 << 8;
        self.producer.push(record.iter().copied());
        if is_due && !starts_span {
            self.check_upkeep();
        }
        if self.clock.is_counter() && self.gate.is_none() {
            let count = self.limit.min(self.upkeep.due).saturating_sub(self.producer.position());
            self.producer.allow(if session::has_paused() {
                count.min(PAUSE_CHECK_SLOTS)
            } else {
                count
            });
        }
    }

    /// Adds a record of the writer's own, in the room that is kept for those.
    fn push<R: Record>(&mut self, record: R) {
        self.latest = self.clock.now();
        self.producer.push(record.to_slots(self.latest).into_iter().take(slots_of(R::KIND)));
    }

    /// Hands the ring to `thread`.
    pub fn begin_stream(&mut self, thread: Thread) {
        (self.thread, self.running, self.placed, self.region_ends) = (thread, 0, false, 0);
        self.ranges.clear();
        self.announce();
    }

    /// Records which thread the following records are from, and where it may run.
    #[cold]
    #[inline(never)]
    pub fn announce(&mut self) {
        let binding = || {
            let cpus = CpuSet::of_this_thread()?;
            os::lock(&self.session.cpus).extend(&cpus);
            Some(intern::own_label(cpus.to_string().as_bytes()))
        };
        self.thread.cpus = os::ffi_guard(binding).flatten().unwrap_or(LabelId::NONE);
        self.write(self.thread);
        self.unannounced = self.gap.is_some();
    }

    /// A new task's id.
    #[inline(always)]
    pub fn new_task(&mut self, site: SiteId) -> TaskWord {
        self.tasks = self.tasks.wrapping_add(1);
        TaskWord::new(site, self.number, self.tasks)
    }

    /// A new region's id.
    #[inline(always)]
    pub fn new_region(&mut self) -> RegionId {
        self.regions = self.regions.wrapping_add(1);
        RegionId::new(self.number, self.regions)
    }

    /// Runs a few times for each round of the ring, and for each record while it is full.
    #[cold]
    fn make_room(&mut self) -> bool {
        self.producer.allow(0);
        if self.session.is_over() {
            return false;
        }
        // Twice the margin holds the next record and all that this call may add.
        let Some(prepared) = self.ring.prepare(self.producer.position() + 2 * MARGIN) else {
            self.ring.count_drop();
            return false;
        };
        self.prepared = prepared;
        let half = self.ring.capacity() / 2;
        if let Some(dropped) = self.gap {
            // Many short gaps would tell less than one long one.
            if self.producer.room() < half / 2 {
                return self.drop_one(dropped);
            }
            self.gap = None;
            self.push(GapEnd { dropped });
            if std::mem::take(&mut self.unannounced) {
                self.push(self.thread);
            }
        }
        if self.producer.room() <= half + MARGIN {
            self.session.wakeup.wake();
        }
        if self.producer.room() < MARGIN + 2 && !self.wait() {
            if self.session.is_over() {
                return false;
            }
            self.push(GapBegin {});
            return self.drop_one(0);
        }
        // The next call comes when the ring would be half full, and after that when it would be full.
        let room = self.producer.room() - MARGIN;
        let step = if room > half { room - half } else { room.min(half / 2) };
        self.limit = (self.producer.position() + step).min(prepared.saturating_sub(2 * MARGIN));
        true
    }

    fn drop_one(&mut self, before: u64) -> bool {
        (self.gap, self.limit) = (Some(before + 1), 0);
        self.ring.count_drop();
        false
    }

    /// Waits for room, unless the user prefers drops or the drain is stuck. Returns whether there is room.
    ///
    /// It is outside `ffi_guard`, so that signals still reach the thread.
    #[inline(never)]
    fn wait(&mut self) -> bool {
        if config::get().settings.on_full == OnFull::Drop || self.session.is_stuck() {
            return false;
        }
        let (since, started) = (self.clock.now(), Instant::now());
        let (producer, session) = (&self.producer, self.session);
        let has_room = || producer.room() >= MARGIN + 4;
        if !session.wait_for_drain(STALL_TIMEOUT, || has_room() || session.is_over()) {
            session.say_stuck("events are dropped until that changes");
        }
        let has_room = has_room();
        self.ring.count_stall(started.elapsed());
        self.push(Stall { waited: self.clock.now().0.wrapping_sub(since.0) });
        has_room
    }
}
