//! Counts the regions, kernels and calls that the budget leaves out, and estimates their time.
//!
//! Every one is counted. Reading the clock for each would cost nearly as much as recording, so a site whose spans
//! are short has one in several timed, at random, and that one stands for those since the last.

use otrace_format::record::{CountKey, Counted, Family, Record, Slot, slots_of};
use zerocopy::FromZeros;

/// With more sites than this, the table is emptied whenever it is full.
const MAX_SITES: usize = 2048;
const PLACES: usize = 2 * MAX_SITES;

/// Of spans that lie deeper than this, the outermost are forgotten.
const MAX_OPEN: usize = 32;

/// One in this many spans is timed, at least.
const MAX_STRIDE: u64 = 256;

/// A site's stride is at most this part of its spans so far, so that the last few matter little.
const WARM_UP: u64 = 128;

#[derive(Clone, Copy, FromZeros)]
struct SiteCount {
    key: CountKey,
    /// All its spans so far, and how many of those have been written.
    count: u64,
    written: u64,
    /// The count at the last span that was timed, and at the next.
    timed: u64,
    due: u64,
    /// The estimated ticks that have not been written.
    ticks: u64,
    /// The recent mean length of a span.
    mean: u64,
}

/// The length shares a cache line with the first site.
#[derive(FromZeros)]
#[repr(C)]
struct SiteCounts {
    length: usize,
    sites: [SiteCount; MAX_SITES],
    /// An index into `sites`, plus one.
    places: [u16; PLACES],
}

impl SiteCounts {
    /// The site of `key`, which is added if it is new. `None` if there is no room.
    #[inline(always)]
    fn site(&mut self, key: CountKey) -> Option<&mut SiteCount> {
        let place = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52) as usize % PLACES;
        let index = usize::from(self.places[place]).wrapping_sub(1) % MAX_SITES;
        if self.sites[index].key == key {
            Some(&mut self.sites[index])
        } else {
            self.search(key, place)
        }
    }

    #[cold]
    #[inline(never)]
    fn search(&mut self, key: CountKey, mut place: usize) -> Option<&mut SiteCount> {
        while let Some(index) = usize::from(self.places[place % PLACES]).checked_sub(1) {
            if self.sites[index % MAX_SITES].key == key {
                return self.sites.get_mut(index);
            }
            place += 1;
        }
        let site = self.sites.get_mut(self.length)?;
        self.length += 1;
        (self.places[place % PLACES], site.key) = (self.length as u16, key);
        Some(site)
    }
}

/// A span that is open, whether it was recorded or not.
#[derive(Clone, Copy)]
struct CountedSpan {
    /// 0 for an implicit task, which is not counted.
    key: CountKey,
    /// From when on its time is yet to be added, by the clock of the time left out.
    since: u64,
    /// The thread's count of events at its begin.
    began: u64,
    /// How many spans its time stands for; 0 if it is not timed.
    weight: u32,
    family: Family,
    /// Whether it is being timed from its begin.
    is_sample: bool,
}

#[repr(C)]
pub struct Counts {
    depth: usize,
    table: Box<SiteCounts>,
    /// The ticks of a site's spans in which one is timed.
    spacing: u64,
    random: u64,
    open: [CountedSpan; MAX_OPEN],
}

impl Counts {
    /// Returns `None` if there is no memory.
    pub fn new(spacing: u64) -> Option<Self> {
        let none = CountedSpan {
            key: 0,
            since: 0,
            began: 0,
            weight: 0,
            family: Family::Implicit,
            is_sample: false,
        };
        Some(Self {
            depth: 0,
            table: SiteCounts::new_box_zeroed().ok()?,
            spacing,
            random: 1,
            open: [none; _],
        })
    }

    /// The thread's count of events at the begin of its innermost span.
    #[inline(always)]
    pub fn innermost_began(&self) -> Option<u64> {
        self.open.get(self.depth.wrapping_sub(1)).map(|open| open.began)
    }

    /// Whether it must be flushed before the next span is counted.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.table.length >= MAX_SITES - MAX_OPEN
    }

    /// Whether the next span of `key` will be timed.
    #[inline(always)]
    pub fn is_due(&mut self, key: CountKey) -> bool {
        self.table.site(key).is_none_or(|site| site.count + 1 >= site.due)
    }

    /// Opens a span that is not counted, because it is recorded or is an implicit task.
    #[inline(always)]
    pub fn open(&mut self, family: Family, key: CountKey, began: u64, since: u64) {
        self.push(CountedSpan {
            key,
            since,
            began,
            weight: (key != 0).into(),
            family,
            is_sample: false,
        });
    }

    /// Counts and opens a span. `now` reads the clock of the time left out.
    #[inline(always)]
    pub fn count(&mut self, family: Family, key: CountKey, began: u64, now: impl FnOnce() -> u64) {
        let mut open = CountedSpan { key, since: 0, began, weight: 0, family, is_sample: false };
        if let Some(site) = self.table.site(key) {
            site.count += 1;
            if site.count >= site.due {
                open.weight = (site.count - site.timed) as u32;
                let stride =
                    (self.spacing / site.mean.max(1)).min(site.count / WARM_UP).min(MAX_STRIDE);
                // A random stride does not fall in step with a loop.
                self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                site.timed = site.count;
                site.due = site.count + 1 + (((self.random >> 32) * 2 * stride) >> 32);
                (open.since, open.is_sample) = (now(), true);
            }
        }
        self.push(open);
    }

    #[inline(always)]
    fn push(&mut self, open: CountedSpan) {
        // Kokkos reports no end for a kernel that an exception leaves, and allows no kernel inside another.
        let is_left =
            |top: &CountedSpan| open.family == Family::Kernel && top.family == Family::Kernel;
        if self.open.get(self.depth.wrapping_sub(1)).is_some_and(is_left) {
            self.depth -= 1;
        } else if self.depth >= MAX_OPEN {
            self.remove(0);
        }
        self.open[self.depth % MAX_OPEN] = open;
        self.depth += 1;
    }

    #[cold]
    fn remove(&mut self, index: usize) {
        (index + 1..self.depth)
            .for_each(|at| self.open[(at - 1) % MAX_OPEN] = self.open[at % MAX_OPEN]);
        self.depth -= 1;
    }

    /// Closes the innermost span of `family`. `now` reads the clock of the time left out.
    #[inline(always)]
    pub fn close(&mut self, family: Family, now: impl FnOnce() -> u64) {
        match self.open.get(self.depth.wrapping_sub(1)) {
            Some(top) if top.family == family && top.weight == 0 => self.depth -= 1,
            _ => self.close_slow(family, now()),
        }
    }

    #[inline(never)]
    fn close_slow(&mut self, family: Family, now: u64) {
        let open = &self.open[..self.depth.min(MAX_OPEN)];
        let Some(index) = open.iter().rposition(|open| open.family == family) else { return };
        // As in the replay, the spans that nest inside it end with it.
        for at in (index..self.depth).rev() {
            if at == index || !(family.is_loose() || self.open[at % MAX_OPEN].family.is_loose()) {
                self.add_time(self.open[at % MAX_OPEN], now);
                self.remove(at);
            }
        }
    }

    fn add_time(
        &mut self,
        CountedSpan { key, since, weight, is_sample, .. }: CountedSpan,
        now: u64,
    ) {
        let length = now.saturating_sub(since);
        if weight > 0
            && length > 0
            && let Some(site) = self.table.site(key)
        {
            site.ticks += u64::from(weight) * length;
            if is_sample {
                site.mean = site.mean - site.mean / 16 + length / 16;
            }
        }
    }

    /// Forgets the spans of a thread that has exited.
    pub fn close_all(&mut self) {
        self.depth = 0;
    }

    /// Gives `write` a record for each site that has changed, within `room` slots. Returns whether all fitted.
    ///
    /// From here on the open spans are timed, each for itself. So a span that turns out far longer than its site's
    /// others is neither missed nor multiplied.
    pub fn flush(&mut self, now: u64, mut room: usize, write: &mut dyn FnMut(&[Slot])) -> bool {
        for at in 0..self.depth.min(MAX_OPEN) {
            let open = self.open[at];
            self.add_time(open, now);
            self.open[at] = CountedSpan {
                since: now,
                weight: (open.key != 0).into(),
                is_sample: false,
                ..open
            };
        }
        let length = self.table.length;
        for site in self.table.sites.iter_mut().take(length) {
            if site.count > site.written || site.ticks > 0 {
                let Some(left) = room.checked_sub(slots_of(Counted::KIND)) else { return false };
                let record = Counted::of(site.key, site.count - site.written, site.ticks);
                write(&record.to_slots(Default::default())[..slots_of(Counted::KIND)]);
                (site.written, site.ticks, room) = (site.count, 0, left);
            }
        }
        if self.is_full() {
            self.table.zero();
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::collections::BTreeMap;

    use otrace_format::record::{KernelBegin, Raw};

    use super::*;

    /// Runs `spans` kernels, whose label and length `kernel` gives. Returns for each label the true count and
    /// total and then those that were written, and how often the clock was read.
    fn run(spans: u64, kernel: impl Fn(u64) -> (u16, u64)) -> (BTreeMap<u16, [u64; 4]>, u64) {
        let (mut counts, mut found) =
            (Counts::new(100_000).unwrap(), BTreeMap::<_, [u64; 4]>::new());
        let (time, readings) = (Cell::new(0), Cell::new(0));
        let now = || (readings.set(readings.get() + 1), time.get()).1;
        for number in 0..spans {
            let (label, length) = kernel(number);
            counts.count(
                Family::Kernel,
                Counted::key_of(KernelBegin::KIND, [0, label.into()]).unwrap(),
                0,
                now,
            );
            time.set(time.get() + length);
            counts.close(Family::Kernel, now);
            let sums = found.entry(label).or_default();
            (sums[0], sums[1]) = (sums[0] + 1, sums[1] + length);
            if counts.is_full() || number % 10_000 == 0 || number + 1 == spans {
                assert!(counts.flush(time.get(), usize::MAX, &mut |slots| {
                    let Counted { label, count, ticks, .. } = Raw::first(slots).unwrap().fields();
                    let sums = found.entry(label.0).or_default();
                    (sums[2], sums[3]) = (sums[2] + count, sums[3] + ticks);
                }));
            }
        }
        (found, readings.get())
    }

    #[test]
    fn counts_are_exact_and_totals_are_close_though_few_spans_are_timed() {
        // Short, with a period that a fixed stride would fall in step with; growing; and rare but long.
        let (found, readings) = run(600_000, |number| match number % 1000 {
            0 => (3, 1_000_000),
            _ if number % 2 == 0 => (1, if number % 32 == 0 { 9000 } else { 1000 }),
            _ => (2, 500 + number / 100),
        });
        assert!(readings < 60_000, "{readings}");
        for (label, [count, total, counted, estimate]) in found {
            assert_eq!(counted, count);
            assert!(estimate.abs_diff(total) <= total / 20, "{label}: {estimate} for {total}");
        }
    }

    #[test]
    fn more_sites_than_fit_are_all_counted() {
        let (found, _) = run(30_000, |number| (1 + (number % 5000) as u16, 10));
        assert!(found.len() == 5000 && found.values().all(|sums| *sums == [6, 60, 6, 60]));
    }
}
