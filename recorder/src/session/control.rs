//! Pausing, resuming and stopping, which hold for the whole process and so have a ring of their own.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use otrace_format::chunk::Reason;
use otrace_format::record::{Pause, Record, Resume, Stop};
use otrace_format::ring::Producer;
use otrace_format::ring_file::CONTROL_SLOTS;

use super::life::{self, PATIENCE};
use super::{Mapped, Session};
use crate::{config, host};

/// Whether the program, or `OTRACE_PAUSED`, wants recording paused.
pub(super) static PAUSED: AtomicBool = AtomicBool::new(false);

/// Whether the program has ended recording, for itself and for the children that it forks.
pub(super) static ENDED: AtomicBool = AtomicBool::new(false);

/// What the control ring last said, for those who cannot take its lock.
static SAYS_PAUSED: AtomicBool = AtomicBool::new(false);

/// Whether recording is paused or delayed.
#[inline]
pub fn is_paused() -> bool {
    SAYS_PAUSED.load(Relaxed)
}

pub(super) struct Control {
    producer: Producer<'static>,
    /// Whether `OTRACE_DELAY` has yet to pass.
    pub delayed: bool,
    /// What the ring last said.
    paused: bool,
    /// Why recording stopped.
    pub ending: Option<Reason>,
}

impl Control {
    pub fn new(ring: Mapped) -> Self {
        SAYS_PAUSED.store(false, Relaxed);
        let delayed = config::get().settings.delay.is_some();
        Self { producer: Producer::new(ring.ring()), delayed, paused: false, ending: None }
    }

    fn push(&mut self, record: impl Record) {
        self.producer.push([record.to_slots(config::get().clock.now())[0]]);
    }

    /// Writes down a change between paused and not. The ring's last slot is kept for the stop.
    pub fn catch_up(&mut self) {
        let paused = self.delayed || PAUSED.load(SeqCst);
        if paused != self.paused && self.ending.is_none() && self.producer.room() > 1 {
            self.paused = paused;
            SAYS_PAUSED.store(paused, Relaxed);
            if paused { self.push(Pause {}) } else { self.push(Resume {}) }
        }
    }
}

impl Session {
    /// Stops recording, and has the drain write what is left.
    pub(super) fn stop(&self, reason: Reason) {
        let mut control = host::lock(&self.control);
        if control.ending.is_none() {
            control.ending = Some(reason);
            control.push(Stop { reason: reason as u16 });
            self.over.store(true, Release);
        }
        drop(control);
        self.wake_drain();
    }
}

/// Pauses or resumes recording, and returns whether there still is a recording.
pub fn set_paused(paused: bool) -> bool {
    config::get();
    PAUSED.store(paused, SeqCst);
    let Some(session) = life::started(false) else { return life::may_record(true) };
    let room = || host::lock(&session.control).producer.room();
    if room() < CONTROL_SLOTS as u64 / 2 {
        session.wake_drain();
        // If this fails the drain writes the change when it comes back.
        if !session.stuck.load(Relaxed)
            && !session.wait_for(PATIENCE, || room() > 64 || session.is_over())
        {
            session.stuck.store(true, Relaxed);
        }
    }
    host::lock(&session.control).catch_up();
    !session.is_over()
}

/// Waits, for a bounded time, until what has been recorded is in the trace. Returns whether it is.
pub fn flush() -> bool {
    let Some(session) = life::current() else { return life::may_record(true) };
    let request = session.flushes.0.fetch_add(1, AcqRel) + 1;
    session.wake_drain();
    let done = || session.flushes.1.load(Acquire) >= request || session.finished.load(Acquire);
    let flushed = !session.stuck.load(Relaxed) && session.wait_for(PATIENCE, done);
    session.stuck.fetch_or(!flushed, Relaxed);
    flushed
}

/// Ends recording for good.
pub fn stop(reason: Reason) {
    ENDED.store(true, Relaxed);
    life::forbid();
    match life::current() {
        Some(session) => session.stop(reason),
        None => life::abandon("recording ended as it began"),
    }
}
