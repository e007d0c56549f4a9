//! Groups the spans that a team's threads have for one execution of a barrier. The end of a parallel
//! region is treated as a barrier too.
//!
//! Threads are matched by time, not by counting barriers, since a window or a pause can start them on
//! different sides of one. All of a team's spans for one barrier overlap, and no thread reaches the next
//! barrier before the last has arrived at this one.

use std::hash::{Hash, Hasher};

use otrace_timeline::{NameId, Nanos, Team};

/// The most arrivals that wait for the rest of their team, which at a window's edge may never come.
const MAX_WAITING: usize = 1 << 16;

/// Which barrier it is. Only the team's first thread knows this.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct BarrierKey {
    pub(super) region: NameId,
    /// The Kokkos kernel that opened the region.
    pub(super) kernel: Option<NameId>,
    /// `None` for the region as a whole.
    pub(super) barrier: Option<NameId>,
}

impl Hash for BarrierKey {
    /// Hashes one word, where the derived hash would take five.
    fn hash<H: Hasher>(&self, state: &mut H) {
        let id = |name: Option<NameId>| name.map_or(0, |name| u64::from(name.0));
        state.write_u64(u64::from(self.region.0) << 42 ^ id(self.kernel) << 21 ^ id(self.barrier));
    }
}

/// One thread's span for one execution of a barrier.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub(super) team: Team,
    pub(super) begin: Nanos,
    pub(super) end: Nanos,
    /// The moment after the end of the thread's previous barrier in this team, or 0.
    pub(super) after_previous: Nanos,
    pub(super) spent: Spent,
    pub(super) key: Option<BarrierKey>,
}

/// A thread's time since it joined its team, or since it left the previous barrier.
#[derive(Clone, Copy, Default)]
pub(super) struct Spent {
    pub useful: u64,
    /// All but the waiting at barriers.
    pub busy: u64,
    pub in_mpi: u64,
}

impl Spent {
    /// The difference between two readings of a thread's running totals.
    pub fn since(self, earlier: Spent) -> Spent {
        Spent {
            useful: self.useful.saturating_sub(earlier.useful),
            busy: self.busy.saturating_sub(earlier.busy),
            in_mpi: self.in_mpi - earlier.in_mpi,
        }
    }
}

/// One execution of a barrier by a whole team.
pub(super) struct BarrierInstance {
    pub(super) key: BarrierKey,
    pub(super) size: u64,
    /// The length of the first thread's span.
    pub(super) length: u64,
    pub(super) mean_useful: u64,
    pub(super) most_useful: u64,
    pub(super) most_busy: u64,
    /// How long the threads wait for the busiest, summed over them: while it is in MPI, and otherwise.
    pub(super) behind_mpi: u64,
    pub(super) imbalance: u64,
}

impl BarrierInstance {
    fn new(key: BarrierKey, primary: &Arrival, team: &[Arrival]) -> Self {
        let (mut all, mut most_useful, mut most_busy, mut most_outside_mpi) =
            (Spent::default(), 0, 0, 0);
        for &Arrival { spent: Spent { useful, busy, in_mpi }, .. } in team {
            all.useful += useful;
            all.busy += busy;
            all.in_mpi += in_mpi;
            most_useful = most_useful.max(useful);
            most_busy = most_busy.max(busy);
            most_outside_mpi = most_outside_mpi.max(busy.saturating_sub(in_mpi));
        }
        let size = team.len() as u64;
        let waited = size.saturating_mul(most_busy) - all.busy;
        let delayed_by_mpi = size.saturating_mul(most_busy - most_outside_mpi);
        let behind_mpi = delayed_by_mpi.saturating_sub(all.in_mpi).min(waited);
        Self {
            key,
            size,
            length: primary.end.since(primary.begin),
            mean_useful: all.useful / size,
            most_useful,
            most_busy,
            behind_mpi,
            imbalance: waited - behind_mpi,
        }
    }
}

/// Collects arrivals until their teams are complete.
#[derive(Default)]
pub(super) struct BarrierInstances {
    waiting: Vec<Arrival>,
    /// How many of them were left over last time.
    left: usize,
    /// Keeps its memory for sorting.
    order: Vec<u128>,
    sorted: Vec<Arrival>,
}

/// Which of each thread's arrivals so far are at hand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Known {
    All,
    /// Earlier ones may be missing. A thread may then seem to be at one barrier while it is at the next, unless it
    /// left its previous one before any thread came to this one.
    Some,
}

impl BarrierInstances {
    #[inline]
    pub(super) fn arrive(&mut self, arrival: Arrival) {
        self.waiting.push(arrival);
    }

    /// Removes the arrivals that still wait.
    pub(super) fn take_waiting(&mut self) -> Vec<Arrival> {
        self.left = 0;
        self.waiting.drain(..).collect()
    }

    pub(super) fn extend(&mut self, arrivals: &[Arrival]) {
        self.waiting.extend_from_slice(arrivals);
    }

    /// Sorts by execution and time. Arrivals are large, so each is moved only once.
    fn sort(&mut self) {
        let key = |it: &Arrival| u128::from(it.team.instance) << 96 | u128::from(it.begin.0) << 32;
        if self.waiting.is_sorted_by_key(key) {
            return;
        }
        self.order
            .extend(self.waiting.iter().zip(0..).map(|(arrival, index)| key(arrival) | index));
        self.order.sort();
        self.sorted.clear();
        self.sorted.extend(self.order.drain(..).map(|key| self.waiting[key as u32 as usize]));
        std::mem::swap(&mut self.waiting, &mut self.sorted);
    }

    /// Passes to `emit` each barrier at which every thread has arrived, and forgets it.
    pub(super) fn take_complete(&mut self, known: Known, mut emit: impl FnMut(BarrierInstance)) {
        if self.waiting.len() == self.left {
            return;
        }
        self.sort();
        let (mut at, mut left) = (0, 0);
        while let Some(first) = self.waiting.get(at) {
            let (size, mut first_end) = (usize::from(first.team.size.max(1)), first.end);
            let together = |other: &&Arrival| {
                let overlaps =
                    other.team.instance == first.team.instance && other.begin <= first_end;
                first_end = first_end.min(other.end);
                overlaps && (known == Known::All || other.after_previous <= first.begin)
            };
            let count = self.waiting[at..].iter().take(size).take_while(together).count();
            let present = &self.waiting[at..at + count.max(1)];
            at += present.len();
            if count < size {
                let count = present.len();
                self.waiting.copy_within(at - count..at, left);
                left += count;
            } else if let Some((primary, key)) = present.iter().find_map(|a| Some((a, a.key?))) {
                emit(BarrierInstance::new(key, primary, present));
            }
        }
        self.waiting.truncate(left);
        if left > MAX_WAITING {
            self.waiting.drain(..left - MAX_WAITING / 2);
        }
        self.left = self.waiting.len();
    }
}
