//! A record's way to the ring in a pause or under a budget: through the thread's [`Gate`].

use otrace_format::record::{
    MAX_SLOTS, ParallelBegin, Raw, Record, Slot, ThreadExit, Ticks, slots_of,
};
use otrace_format::ring::Producer;

use super::Writer;
use crate::skip::{Gate, Mode, Shortcut, Skipper};
use crate::{config, os};

impl Writer {
    /// Sends all records through the gate, if there is a budget.
    pub(super) fn apply_budget(&mut self) {
        let (config, gate) = (config::get(), &self.ring.gate);
        if let Some(share) = config.settings.budget {
            // SAFETY: the gate has never been active, so nobody else uses it.
            match unsafe { gate.skipper() }.set_budget(share, config.event_cost, &self.clock) {
                Some(()) => self.activate_gate(),
                None => os::fail(os::Failure::Memory),
            }
        }
    }

    pub(super) fn activate_gate(&mut self) {
        self.producer.allow(0);
        self.gate = Some(&self.ring.gate);
        self.ring.gate.activate();
    }

    /// The hot path while events are left out. A `time` of `Ticks::MAX` is now.
    #[inline(always)]
    pub(super) fn pass_gate<R: Record>(&mut self, gate: &'static Gate, record: R, time: Ticks) {
        gate.enter();
        if gate.is_signalled() {
            return self.pass_gate_slow(record, time, false);
        }
        if !Shortcut::is_for(R::KIND) {
            return self.skip(gate, record, time);
        }
        // SAFETY: this thread has entered, and has found no signal.
        match unsafe { gate.skipper() }.shortcut.take(R::KIND, record.to_slots(Ticks(0))[0]) {
            true => gate.leave(),
            false => self.skip_apart(record, time),
        }
    }

    /// Out of line, so that the shortcut saves no registers.
    #[inline(never)]
    extern "C" fn skip_apart<R: Record>(&mut self, record: R, time: Ticks) {
        self.skip(&self.ring.gate, record, time);
    }

    /// The long way, for a thread that has entered and found no signal.
    #[inline(always)]
    fn skip<R: Record>(&mut self, gate: &'static Gate, record: R, time: Ticks) {
        // SAFETY: the caller guarantees it.
        let (skipper, slots) = (unsafe { gate.skipper() }, record.to_slots(Ticks(0)));
        let (slots, clock) = (&slots[..slots_of(R::KIND)], &self.clock);
        if skipper.mode() == Mode::Recording {
            return self.record_on_budget(record, time);
        }
        skipper.close_shortcut();
        if Shortcut::is_for(R::KIND) {
            skipper.renew_shortcut();
        }
        if skipper.must_look(&R::ROW, slots) {
            self.pass_gate_slow(record, time, false)
        } else if skipper.take(&R::ROW, slots, || clock.now()) {
            if Shortcut::is_for(R::KIND) || R::KIND == ParallelBegin::KIND {
                skipper.open_shortcut();
            }
            gate.leave()
        } else {
            self.pass_gate_slow(record, Ticks::MAX, true)
        }
    }

    /// What [`decide`](Self::decide) does with a record that is simply paid for and written.
    #[inline(never)]
    extern "C" fn record_on_budget<R: Record>(&mut self, record: R, time: Ticks) {
        let (gate, length) = (&self.ring.gate, slots_of(R::KIND));
        let now = if time == Ticks::MAX { self.clock.now() } else { time.max(self.latest) };
        let is_due = self.position() + length as u64 >= self.limit.min(self.upkeep.due);
        // The signal comes after the clock here too.
        if gate.is_signalled() || is_due || R::KIND == ThreadExit::KIND {
            return self.pass_gate_slow(record, time, false);
        }
        // SAFETY: this thread has entered, and has found no signal.
        let (skipper, slots) = (unsafe { gate.skipper() }, record.to_slots(Ticks(0)));
        if skipper.is_idle() || skipper.is_full() || skipper.pay(&R::ROW, &slots[..length], now) {
            return self.pass_gate_slow(record, time, false);
        }
        skipper.take(&R::ROW, &slots[..length], || now);
        self.producer.allow(length as u64);
        if !self.producer.try_push(length, || record.to_slots(now)) {
            return self.pass_gate_slow(record, now, true);
        }
        self.latest = now;
        self.share_state(skipper);
        gate.leave();
    }

    /// With `is_followed`, the skipper has had the record. A `time` of `Ticks::MAX` is now.
    #[inline(never)]
    extern "C" fn pass_gate_slow<R: Record>(&mut self, record: R, time: Ticks, is_followed: bool) {
        let (gate, slots) = (&self.ring.gate, &mut record.to_slots(Ticks(0))[..slots_of(R::KIND)]);
        let time = Some(time).filter(|time| *time != Ticks::MAX);
        match is_followed {
            true => self.write_past(gate, slots, time.unwrap_or_else(|| self.clock.now())),
            false => self.decide(gate, slots, time),
        }
        gate.leave();
    }

    /// Catches up with the process's mode, changes that if it is time, and then skips or writes the record.
    #[inline(never)]
    fn decide(&mut self, gate: &'static Gate, slots: &mut [Slot], time: Option<Ticks>) {
        let (Some(record), mut has_decided) = (Raw::first(slots), false) else { return };
        let (skipper, now) = loop {
            // The clock comes before the signal, so a record that sees no signal precedes the change of mode.
            let now = time.map_or_else(|| self.clock.now(), |time| time.max(self.latest));
            if gate.is_signalled() {
                self.acknowledge(gate);
                continue;
            }
            // SAFETY: this thread has entered, and has found no signal.
            let skipper = unsafe { gate.skipper() };
            if skipper.is_full() {
                gate.request();
                continue;
            }
            if std::mem::replace(&mut has_decided, true) {
                break (skipper, now);
            }
            match skipper.mode() {
                Mode::Recording if skipper.pay(record.row(), slots, now) => {
                    self.session.follow_budget(Mode::Counting)
                }
                Mode::Counting if skipper.should_resume(record, now) => {
                    self.session.follow_budget(Mode::Recording)
                }
                _ => break (skipper, now),
            }
        };
        if skipper.is_idle() {
            self.gate = None;
            gate.deactivate();
            return self.write_slots(slots, Some(now));
        }
        // What is hidden may as well have the true time. That of the last record can be long ago.
        let now = if time.is_some() && skipper.mode() != Mode::Recording {
            self.clock.now()
        } else {
            now
        };
        if !skipper.take(record.row(), slots, || now) {
            self.write_past(gate, slots, now);
        }
    }

    /// Writes a record that the skipper has followed and not taken.
    fn write_past(&mut self, gate: &'static Gate, slots: &mut [Slot], now: Ticks) {
        // SAFETY: the thread has entered, and has found no signal since.
        let skipper = unsafe { gate.skipper() };
        if let Some(record) = Raw::first(slots) {
            skipper.flush_before(record, now, &mut |kept| self.write_kept(kept, now));
        }
        self.write_slots(slots, Some(now));
        self.share_state(skipper);
    }

    #[cold]
    fn acknowledge(&mut self, gate: &'static Gate) {
        let (current, last_tick) = gate.acknowledge();
        // SAFETY: this thread has entered and acknowledged.
        let (skipper, now) = (unsafe { gate.skipper() }, self.clock.now());
        // The drain may have written to the ring.
        (self.producer, self.latest) =
            (Producer::new(self.ring.ring()), self.latest.max(skipper.latest));
        skipper
            .flush(current, now, usize::MAX, &mut |kept| self.write_kept(kept, last_tick.min(now)));
        // A time that the caller has read earlier must not put its record before the change.
        self.latest = self.latest.max(now);
        self.share_state(skipper);
    }

    fn write_kept(&mut self, record: &[Slot], time: Ticks) {
        let copy = &mut [[0; 2]; MAX_SLOTS][..record.len()];
        copy.copy_from_slice(record);
        self.write_slots(copy, Some(time));
    }

    /// Tells the skipper what the drain needs to know before it writes to the ring.
    fn share_state(&self, skipper: &mut Skipper) {
        (skipper.latest, skipper.is_in_gap) = (self.latest, self.gap.is_some());
    }
}
