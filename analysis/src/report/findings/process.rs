//! The thresholds at which one process's figures become findings, and the evidence for each.

use std::ops::AddAssign;

use otrace_text::terminal::{bytes, count, counted, duration};
use otrace_timeline::{NameId, Process};

use super::kind::{FindingKind, SharedWork};
use super::list::{Finding, Findings, WORTHWHILE};
use crate::figures::{percent, ratio};
use crate::report::breakdown::{Breakdown, TimeUse};
use crate::report::efficiency::{Efficiency, ParallelRegion, SiteInKernel, TaskTotals, Wait};
use crate::site::Site;

/// A well-balanced program reaches this load balance despite noise.
const BALANCED: f64 = 0.85;
/// Between barriers that are closer than this, the runtime's own work makes threads look uneven.
const MIN_BARRIER_INTERVAL: u64 = 5_000;
/// Taking a free lock, and recording that, takes no longer than this.
pub(in crate::report) const FREE_LOCK: u64 = 200;
/// A task shorter than this is within a few times the cost of creating and scheduling it.
pub(in crate::report) const TINY_TASK: u64 = 5_000;
const MANY_TASKS: u64 = 1_000;
/// With less work than this between barriers, starting and joining a team costs a good part of it.
const TINY_REGION: u64 = 50_000;
const MANY_BARRIERS: u64 = 100;
/// A region is too small if its overhead is more than its length divided by this.
const OVERHEAD_DIVISOR: u64 = 4;
/// Anything smaller is a scalar or a descriptor, which correct programs map with every kernel.
pub(in crate::report) const SMALLEST_ARRAY: u64 = 1_024;
/// Fewer mappings of a range, or round trips, are likely a program's phases and not a loop.
const MIN_REPEATS: u64 = 3;

/// What leads up to a barrier. The times are summed over threads.
#[derive(Clone, Copy, Default)]
pub(in crate::report) struct BeforeBarrier {
    pub in_tasks: u64,
    pub in_mpi: u64,
    pub in_constructs: u64,
    /// The longest span of a worksharing construct, and its name.
    pub longest_construct: Option<(u64, NameId)>,
}

impl AddAssign for BeforeBarrier {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.in_tasks += other.in_tasks;
        self.in_mpi += other.in_mpi;
        self.in_constructs += other.in_constructs;
        self.longest_construct = self.longest_construct.max(other.longest_construct);
    }
}

/// The operations of one site that look unnecessary.
#[derive(Default)]
pub(in crate::report) struct Redundancy {
    /// The most for any one host range.
    pub times: u64,
    /// The size of that range.
    pub size: u64,
    pub copied: u64,
    pub time: u64,
}

impl Redundancy {
    /// Notes that a range of `size` bytes has been moved `times` times.
    pub fn count(&mut self, times: u64, size: u64) {
        (self.times, self.size) = (self.times, self.size).max((times, size));
    }
}

/// Checks one process's figures, and adds findings for those that pass a threshold.
pub(in crate::report) struct ProcessChecks<'a> {
    pub(super) process: &'a Process,
    pub(super) whole: &'a Efficiency,
    findings: &'a mut Findings,
}

impl<'a> ProcessChecks<'a> {
    pub fn new(process: &'a Process, whole: &'a Efficiency, findings: &'a mut Findings) -> Self {
        Self { process, whole, findings }
    }

    fn is_worthwhile(&self, stake: u64) -> bool {
        WORTHWHILE.is_met(stake, self.whole.runtime)
    }

    pub(super) fn report(
        &mut self,
        kind: FindingKind,
        place: Option<SiteInKernel>,
        stake: u64,
        explains: Breakdown,
        evidence: String,
    ) {
        let (share, worst) = (ratio(stake, self.whole.runtime).unwrap_or(0.0), self.process.id);
        let processes = [worst].into();
        self.findings.add(Finding {
            kind,
            place,
            stake,
            share,
            explains,
            evidence,
            worst,
            processes,
        });
    }

    /// Checks the parts of `region` that end at `barrier`.
    pub fn imbalance(
        &mut self,
        region: SiteInKernel,
        barrier: Site,
        parts: &ParallelRegion,
        before: BeforeBarrier,
        construct: Option<SharedWork>,
    ) {
        let &ParallelRegion { count, threads, mean_useful, most_useful, .. } = parts;
        // A thread that is in MPI is not useful, but it could not take over others' work either.
        let mean_busy = mean_useful + before.in_mpi / threads;
        let stake = most_useful.saturating_sub(mean_busy);
        if ratio(mean_busy, most_useful).is_some_and(|balance| balance < BALANCED)
            && most_useful / count >= MIN_BARRIER_INTERVAL
            && self.is_worthwhile(stake)
        {
            let mut evidence = format!(
                "The busiest of {threads} threads works {} where the average is {}: a load balance \
                 of {}.",
                duration(most_useful),
                duration(mean_useful),
                percent(parts.load_balance()),
            );
            let inner = barrier.location.is_some() && barrier.location != region.site.location;
            if inner {
                evidence += &format!(" The work leads up to this barrier in {}.", region.site.text);
            }
            let is_most = |time: u64| time / threads > mean_useful / 2;
            let work = match construct {
                _ if region.kernel.is_some() => SharedWork::KokkosKernel,
                _ if is_most(before.in_tasks) => SharedWork::Tasks,
                Some(construct) if is_most(before.in_constructs) => construct,
                _ => SharedWork::Unknown,
            };
            let place = if inner { SiteInKernel { site: barrier, ..region } } else { region };
            let explains = Breakdown::of(TimeUse::OpenMpImbalance, parts.imbalance);
            self.report(FindingKind::Imbalance(work), Some(place), stake, explains, evidence);
        }
    }

    /// Checks the executions of a region, given all its `parts` that end at a barrier.
    pub fn tiny_regions(
        &mut self,
        place: &SiteInKernel,
        region: &ParallelRegion,
        parts: &ParallelRegion,
    ) {
        let overhead = region.total.saturating_sub(parts.most_busy);
        if region.threads > 1
            && parts.count >= MANY_BARRIERS
            && parts.most_busy / parts.count < TINY_REGION
            && overhead > region.total / OVERHEAD_DIVISOR
            && self.is_worthwhile(overhead)
        {
            let has_inner_barriers = parts.count > 2 * region.count;
            let (pieces, what) = match has_inner_barriers {
                true => (parts.count, "stretches between barriers"),
                false => (region.count, "executions"),
            };
            let evidence = format!(
                "{} {what} give each of {} threads {} of work, and take {} each.",
                count(pieces),
                region.threads,
                duration(region.mean_useful / pieces),
                duration(region.total / pieces),
            );
            let mut explains = Breakdown::of(TimeUse::OpenMpImbalance, parts.imbalance);
            explains.add(TimeUse::OpenMpOverhead, overhead.saturating_mul(region.threads));
            let kind = FindingKind::TinyRegions { has_inner_barriers };
            self.report(kind, Some(place.clone()), overhead, explains, evidence);
        }
    }

    pub fn contention(&mut self, site: &Site, wait: &Wait) {
        // Threads of the program's own can contend outside any team.
        let stake = (wait.blocked / self.whole.threads.max(2)).min(self.whole.runtime);
        if self.is_worthwhile(stake) {
            let evidence = format!(
                "Threads wait {} in all, over {}.",
                duration(wait.lost),
                counted(wait.count, "acquisition", "acquisitions"),
            );
            let explains = Breakdown::of(TimeUse::OpenMpLocks, wait.lost);
            self.report(FindingKind::Contention, at(site), stake, explains, evidence);
        }
    }

    pub fn tiny_tasks(&mut self, site: &Site, tasks: &TaskTotals) {
        let stake = tasks.switching / self.whole.threads;
        if tasks.count >= MANY_TASKS && tasks.mean() < TINY_TASK && self.is_worthwhile(stake) {
            let evidence = format!(
                "{} tasks work {} each on average.",
                count(tasks.count),
                duration(tasks.mean())
            );
            let overhead = tasks.switching.saturating_sub(tasks.work);
            let explains = Breakdown::of(TimeUse::OpenMpOverhead, overhead);
            self.report(FindingKind::TinyTasks, at(site), stake, explains, evidence);
        }
    }

    /// A host span may be only the launch of its copy, so a third of all `copied` bytes matters however
    /// short the spans are.
    fn matters(&self, redundancy: &Redundancy, copied: u64) -> bool {
        redundancy.times >= MIN_REPEATS
            && redundancy.copied > 0
            && (self.is_worthwhile(redundancy.time) || redundancy.copied >= copied / 3)
    }

    pub fn repeated_mapping(&mut self, site: &Site, redundancy: &Redundancy, copied: u64) {
        if self.matters(redundancy, copied) {
            let evidence = format!(
                "The same {} of host memory is mapped {} times; repeated mappings here copy {}.",
                bytes(redundancy.size),
                count(redundancy.times),
                bytes(redundancy.copied),
            );
            let (stake, explains) = (redundancy.time, Breakdown::default());
            self.report(FindingKind::RepeatedMapping, at(site), stake, explains, evidence);
        }
    }

    pub fn round_trip(
        &mut self,
        site: &Site,
        view: Option<&str>,
        redundancy: &Redundancy,
        copied: u64,
    ) {
        if self.matters(redundancy, copied) {
            let evidence = format!(
                "{}{} is copied back and then in again {} times, with no kernel between.",
                bytes(redundancy.size),
                view.map(|label| format!(" of \"{label}\"")).unwrap_or_default(),
                count(redundancy.times),
            );
            let (stake, explains) = (redundancy.time, Breakdown::default());
            self.report(FindingKind::RoundTrip, at(site), stake, explains, evidence);
        }
    }
}

fn at(site: &Site) -> Option<SiteInKernel> {
    Some(site.clone().into())
}
