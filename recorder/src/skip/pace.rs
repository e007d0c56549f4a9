//! What an event costs, and when the budget has the process stop and start recording.
//!
//! Each thread pays for a recorded event with the run time of which that event's cost is the budgeted share. When a
//! thread has paid for more than the current period, the process only counts until a later period starts. Periods
//! start at the same wall-clock times in every process, so the ranks of a job record the same stretches.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use otrace_format::record::Ticks;

use crate::clock::Clock;

const PERIOD: Duration = Duration::from_millis(100);

/// The part of the budget that goes to recording. The rest is for counting, and for errors in the cost.
const RECORDING_SHARE: f64 = 0.5;

/// The part that goes to timing the spans of one level that are only counted.
const TIMING_SHARE: f64 = 0.125;

/// A thread starts with the budget of this many periods, and can save up that of so many.
const FIRST_PERIODS: u64 = 2;
const SAVED_PERIODS: u64 = 100;

/// A step is recorded whole if its events take the budget of no more than this many periods.
const STEP_PERIODS: u64 = 8;

/// The time until which the process is to count.
static RESUME_AT: AtomicU64 = AtomicU64::new(0);

/// Lets the process record until a thread next finds itself over budget.
pub fn forget_debt() {
    RESUME_AT.store(0, Relaxed);
}

/// Whether recording should have resumed a while ago, but no thread has had an event at which to do it.
pub fn is_resume_overdue(clock: &Clock) -> bool {
    clock.now().0 > RESUME_AT.load(Relaxed) + clock.ticks_in(5 * PERIOD)
}

/// What recording an event costs its thread on this machine, in nanoseconds. It follows `scripts/bench`.
#[derive(Clone, Copy)]
pub struct EventCost {
    clock: f64,
}

impl EventCost {
    /// Times the clock, which is the largest part and differs most between machines.
    pub fn measure(clock: &Clock) -> Self {
        const READINGS: u32 = 32;
        let attempt = |_| {
            let start = std::time::Instant::now();
            (0..READINGS).for_each(|_| _ = std::hint::black_box(clock.now()));
            start.elapsed()
        };
        let least = (0..4).map(attempt).min().unwrap_or_default();
        Self { clock: least.as_nanos() as f64 / f64::from(READINGS) }
    }

    /// For a thread that works alone.
    pub fn alone(self) -> f64 {
        self.clock + 10.0
    }

    /// The same under a budget, where each event passes the thread's gate.
    fn gated(self) -> f64 {
        self.alone() + 15.0
    }
}

/// How many times as much an event of its busiest thread delays a team of `threads` as it does a thread alone.
///
/// A team waits for the events of its primary thread and then of its last worker, for their cache misses, and for
/// the drain, whose work grows with the team. `scripts/bench teams` measures that.
fn team_factor(threads: u16) -> f64 {
    1.5 + f64::from(threads) / 16.0
}

/// One thread's account. Times are in ticks.
#[repr(C)]
pub struct Pace {
    /// The events within which a span counts as a step.
    pub step_events: u64,
    /// The time up to which its recorded events have used the budget.
    paid_until: u64,
    /// While that is no later than this, there is nothing to decide.
    horizon: u64,
    /// The time that pays for one event, and for one of a thread that works alone.
    price: u64,
    price_alone: u64,
    /// The largest team that the thread has been in.
    team: u16,
    period: u64,
}

impl Pace {
    /// `budget` is a share of the run time.
    pub fn new(budget: f64, cost: EventCost, clock: &Clock) -> Self {
        let period = clock.ticks_in(PERIOD).max(1);
        let price = ticks_for(cost.gated() / (budget * RECORDING_SHARE), period).max(1);
        // Ticks start near 0, so the account is kept `SAVED_PERIODS` ahead.
        let paid_until = clock.now().0 + (SAVED_PERIODS - FIRST_PERIODS) * period;
        let step_events = STEP_PERIODS * period / price;
        Self { step_events, paid_until, horizon: 0, price, price_alone: price, team: 1, period }
    }

    /// The ticks of a site's counted spans in which it can afford to time one.
    pub fn timing_spacing(&self, budget: f64, cost: EventCost) -> u64 {
        // A timed span reads the clock twice, and goes the slow way at both ends.
        ticks_for(2.0 * cost.gated() / (budget * TIMING_SHARE), self.period)
    }

    /// Notes that the thread works in a team of `size`.
    pub fn join_team(&mut self, size: u16) {
        if size > self.team {
            (self.team, self.price) = (size, (self.price_alone as f64 * team_factor(size)) as u64);
            self.step_events = STEP_PERIODS * self.period / self.price;
        }
    }

    /// Pays for an event that is recorded at `now`.
    #[inline(always)]
    pub fn pay(&mut self, now: Ticks) {
        self.paid_until = self.paid_until.max(now.0) + self.price;
        if self.paid_until > self.horizon {
            self.review(now);
        }
    }

    /// How far beyond `now` the thread has used the budget.
    fn debt(&self, now: Ticks) -> u64 {
        self.paid_until.saturating_sub(now.0 + SAVED_PERIODS * self.period)
    }

    #[cold]
    #[inline(never)]
    fn review(&mut self, now: Ticks) {
        let real = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let nanos_per_tick = PERIOD.as_nanos() as f64 / self.period as f64;
        let until_period = |after: u64| {
            let start = next_period(real + (after as f64 * nanos_per_tick) as u64);
            (start.saturating_sub(real) as f64 / nanos_per_tick) as u64
        };
        let (debt, next) = (self.debt(now), until_period(0));
        self.horizon = now.0 + SAVED_PERIODS * self.period + next;
        if debt > next {
            // A small debt is carried into the next period, so that every rank records at its start.
            let wait = until_period(debt.saturating_sub(self.period / 2));
            RESUME_AT.fetch_max(now.0 + wait, Relaxed);
            self.horizon = self.paid_until + self.period / 8;
        }
    }

    /// Whether the process should only be counting at `now`.
    #[inline(always)]
    pub fn is_over_budget(now: Ticks) -> bool {
        now.0 < RESUME_AT.load(Relaxed)
    }

    /// Whether the thread has waited too long for the end of a step.
    pub fn cannot_wait(&self, now: Ticks) -> bool {
        self.debt(now) > (STEP_PERIODS + 3) * self.period
    }
}

fn ticks_for(nanos: f64, period: u64) -> u64 {
    (nanos * period as f64 / PERIOD.as_nanos() as f64) as u64
}

/// The first start of a period after the Unix time `nanos`.
///
/// Each is late by up to half a period, so that they do not fall in step with a program's own timer.
fn next_period(nanos: u64) -> u64 {
    let period = PERIOD.as_nanos() as u64;
    let start = |number: u64| {
        number * period + (number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % (period / 2)
    };
    let number = nanos / period;
    if start(number) > nanos { start(number) } else { start(number + 1) }
}
