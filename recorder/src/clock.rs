//! The clock of the records: the processor's counter where the kernel trusts it, else `CLOCK_MONOTONIC`.

use otrace_format::clock::Reading;
use otrace_format::record::Ticks;

/// All that depends on the processor.
#[cfg(target_arch = "x86_64")]
mod counter {
    /// The kernel keeps time by the counter only if it is steady and the same on every core.
    pub fn is_sound() -> bool {
        let source =
            std::fs::read("/sys/devices/system/clocksource/clocksource0/current_clocksource");
        source.is_ok_and(|name| name.trim_ascii() == b"tsc")
    }

    #[inline(always)]
    pub fn read() -> u64 {
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { std::arch::x86_64::_rdtsc() }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod counter {
    pub fn is_sound() -> bool {
        false
    }

    pub fn read() -> u64 {
        0
    }
}

#[inline(never)]
fn system(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the answer.
    unsafe { libc::clock_gettime(clock, &mut time) };
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}

/// A source of [`Ticks`].
#[derive(Clone, Copy)]
pub struct Clock {
    counter: bool,
    zero: u64,
}

impl Clock {
    /// A clock that starts now.
    pub fn new(portable: bool) -> Self {
        let mut clock = Self { counter: !portable && counter::is_sound(), zero: 0 };
        // A little earlier, so that no core can read a time before it.
        clock.zero = clock.now().0.saturating_sub(1 << 20);
        clock
    }

    /// What it reads, for the run's metadata.
    pub fn name(&self) -> &'static str {
        if self.counter { "time-stamp counter" } else { "monotonic" }
    }

    /// Whether it reads the processor's counter.
    pub fn is_counter(&self) -> bool {
        self.counter
    }

    /// The time, for a caller that knows this to be the counter.
    #[inline(always)]
    pub fn counter(&self) -> Ticks {
        Ticks(counter::read().wrapping_sub(self.zero))
    }

    /// The time.
    #[inline]
    pub fn now(&self) -> Ticks {
        match self.counter {
            true => self.counter(),
            false => Ticks(system(libc::CLOCK_MONOTONIC).wrapping_sub(self.zero)),
        }
    }

    /// The time by this clock and the system's, from the try that was least interrupted.
    pub fn reading(&self) -> Reading {
        let attempt = || {
            let before = self.now().0;
            let monotonic = system(libc::CLOCK_MONOTONIC);
            let middle = self.now().0;
            let real = system(libc::CLOCK_REALTIME);
            let ticks =
                Ticks(if self.counter { before.midpoint(middle) } else { monotonic - self.zero });
            (self.now().0.wrapping_sub(before), Reading { ticks, monotonic, real })
        };
        (0..5).map(|_| attempt()).min_by_key(|attempt| attempt.0).unwrap_or_default().1
    }
}
