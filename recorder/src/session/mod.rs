//! A process's recording, from its first event to its exit.

mod bell;
mod control;
mod drain;
mod intake;
mod life;
mod output;
mod rings;
mod sweeper;
mod threads;

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use self::control::Control;
pub use self::control::{flush, is_paused, set_paused, stop};
pub use self::life::{destructors_have_run, is_exiting, note_exit_from_here, prepare};
pub use self::rings::Mapped;
use self::rings::Rings;
use self::threads::Threads;
pub use self::threads::attach;
use crate::host;

/// What a process's threads and its drain share. It is never freed: runtimes call back very late.
pub struct Session {
    /// The trace.
    pub path: PathBuf,
    /// Set when a thread has given up waiting for the drain, so that no other waits until it moves.
    pub stuck: AtomicBool,
    pid: u32,
    rings: Rings,
    threads: Mutex<Threads>,
    control: Mutex<Control>,
    descriptor: output::Descriptor,
    /// Whether recording has stopped.
    over: AtomicBool,
    /// Whether the drain has written all that it ever will.
    finished: AtomicBool,
    /// Counts the drain's writes.
    progress: AtomicU64,
    /// Counts the requests for a full pass, and those that have been met.
    flushes: (AtomicU64, AtomicU64),
    bell: bell::Bell,
    has_complained: AtomicBool,
}

impl Session {
    /// Whether recording has stopped for good.
    #[inline]
    pub fn is_over(&self) -> bool {
        self.over.load(Acquire)
    }

    /// Has the drain look at the rings now.
    pub fn wake_drain(&self) {
        self.bell.ring();
    }

    /// Waits until `done`, and returns true; or gives up when the drain has written nothing for
    /// `patience`, or after five times that in any case.
    pub fn wait_for(&self, patience: Duration, done: impl Fn() -> bool) -> bool {
        let (mut idle, mut total, mut seen) =
            (Duration::ZERO, Duration::ZERO, self.progress.load(Relaxed));
        while !done() {
            if idle >= patience || total >= 5 * patience {
                return false;
            }
            let nap = host::nap(total);
            let before = std::mem::replace(&mut seen, self.progress.load(Relaxed));
            (idle, total) = (if seen == before { idle + nap } else { Duration::ZERO }, total + nap);
        }
        true
    }

    /// Tells of the first thing that goes wrong with the trace. What follows from it is in the trace.
    pub fn say_once(&self, message: impl Display) {
        if !self.has_complained.swap(true, AcqRel) {
            host::say(message);
        }
    }

    fn mark_finished(&self) {
        self.finished.store(true, Release);
    }
}
