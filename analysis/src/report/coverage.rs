//! How much time is covered by intervals that may overlap and come somewhat out of order.

use otrace_timeline::Nanos;

/// An interval is counted exactly unless half this many later ones were added before it.
const MAX_UNSORTED: usize = 1 << 17;

#[derive(Default)]
pub(super) struct Coverage {
    recent: Vec<(Nanos, Nanos)>,
    /// What is covered before `settled`, which later intervals cannot add to.
    covered: u64,
    settled: Nanos,
}

impl Coverage {
    #[inline]
    pub(super) fn add(&mut self, begin: Nanos, end: Nanos) {
        self.recent.push((begin, end));
        if self.recent.len() >= MAX_UNSORTED {
            self.settle(MAX_UNSORTED / 2);
        }
    }

    /// Adds the intervals of one batch.
    pub(super) fn extend(&mut self, other: &Coverage) {
        self.covered += other.covered;
        self.recent.extend(&other.recent);
        while self.recent.len() >= MAX_UNSORTED {
            self.settle(MAX_UNSORTED / 2);
        }
    }

    pub(super) fn total(mut self) -> u64 {
        self.settle(self.recent.len());
        self.covered
    }

    fn settle(&mut self, count: usize) {
        self.recent.sort_by_key(|(begin, _)| *begin);
        for (begin, end) in self.recent.drain(..count) {
            self.covered += end.since(begin.max(self.settled));
            self.settled = self.settled.max(end);
        }
    }
}
