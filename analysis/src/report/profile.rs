//! Time by name: counts, totals, quantiles, and the spread over threads and processes.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use foldhash::HashMap;
use otrace_timeline::{
    Activity, Arg, Batch, Detail, EventSlice, NameId, Nanos, Phase, Process, TrackId, TrackKind,
};

use super::budget::Estimate;
use super::histogram::LengthHistogram;
use super::subtrees::{Subtrees, Sums};
use super::tree::{NodeId, Tree};
use crate::figures::ratio;
use crate::site::{Site, SiteIds};
use otrace_timeline::dense::entry;

/// All the spans of one site.
#[derive(Clone, Default)]
pub(crate) struct Region {
    pub count: u64,
    pub total: u64,
    /// The total, less the time of the spans inside.
    pub own: u64,
    pub(super) longest: u64,
    /// The complement of the shortest length, so that zero stands for none.
    shortest_inverted: u64,
    lengths: LengthHistogram,
    /// Whether any of the spans only launched work for a device.
    pub launch_only: bool,
    /// Whether its count and times include spans that `--budget` left out. Its quantiles never do.
    pub estimated: bool,
    pub threads: Spread,
    pub(super) processes: Spread,
    /// How unevenly its work, which is its total less the waiting inside, is shared among the threads of
    /// each process, and among the processes.
    pub(super) thread_skew: Skew,
    process_work: Spread,
    work: u64,
}

/// The greatest of some shares, and their mean.
#[derive(Clone, Copy, Default)]
pub(super) struct Skew {
    most: u64,
    mean: u64,
}

impl Skew {
    pub fn factor(self) -> Option<f64> {
        ratio(self.most, self.mean)
    }
}

/// One thread's spans of one site.
#[derive(Clone, Copy, Default)]
pub(super) struct ThreadShare {
    pub count: u64,
    pub total: u64,
    pub own: u64,
    work: u64,
}

/// One process's spans, by the number and name of their thread and by site. A device has no number.
pub(super) type ThreadRegions = BTreeMap<(Option<u32>, String, Site), ThreadShare>;

impl AddAssign for ThreadShare {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.total += other.total;
        self.own += other.own;
        self.work += other.work;
    }
}

/// How a region's total is shared among the threads, or the processes, that ran it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spread {
    pub count: u64,
    pub(super) least: u64,
    pub(super) most: u64,
}

impl Spread {
    fn add(&mut self, share: u64) {
        self.least = if self.count == 0 { share } else { self.least.min(share) };
        self.most = self.most.max(share);
        self.count += 1;
    }

    /// Where several share `total`.
    fn skew(&self, total: u64) -> Skew {
        if self.count < 2 {
            Skew::default()
        } else {
            Skew { most: self.most, mean: total / self.count }
        }
    }
}

impl Region {
    /// Adds all that is not kept by thread.
    fn add_lengths(&mut self, other: &Self) {
        self.longest = self.longest.max(other.longest);
        self.shortest_inverted = self.shortest_inverted.max(other.shortest_inverted);
        self.lengths.merge(&other.lengths);
        self.launch_only |= other.launch_only;
        self.estimated |= other.estimated;
    }

    pub(super) fn process_skew(&self) -> Skew {
        self.process_work.skew(self.work)
    }

    pub(super) fn mean(&self) -> u64 {
        self.total / self.count.max(1)
    }

    /// Whether any of its spans is in the timeline, so that it has quantiles.
    pub(super) fn has_lengths(&self) -> bool {
        self.shortest_inverted != 0
    }

    pub(super) fn percentile(&self, percent: u64) -> u64 {
        self.lengths.percentile(percent).max(!self.shortest_inverted).min(self.longest)
    }
}

/// The time in a span's children.
#[derive(Clone, Copy, Default)]
pub(super) struct Inside {
    total: u64,
    waited: u64,
}

#[derive(Default)]
struct ProfiledSpan {
    begin: Nanos,
    inside: Inside,
    node: NodeId,
}

impl ProfiledSpan {
    #[inline]
    fn add(&mut self, Inside { total, waited }: Inside) {
        self.inside.total += total;
        self.inside.waited += waited;
    }
}

/// Makes the profile of one process.
#[derive(Default)]
pub(super) struct Profiler {
    /// By name. Each has its share of the events being read.
    regions: Vec<(Region, ThreadShare)>,
    names_in_track: Vec<NameId>,
    by_thread: HashMap<(NameId, TrackId), ThreadShare>,
    stacks: Vec<Vec<ProfiledSpan>>,
    tree: Option<Tree<NameId>>,
}

impl Profiler {
    pub(super) fn new(with_tree: bool) -> Self {
        Self { tree: with_tree.then(Tree::default), ..Self::default() }
    }

    pub(super) fn read(&mut self, batch: &Batch, names: &mut SiteIds, sums: &Sums<Inside>) {
        for (list, track_events) in batch.per_track.iter().enumerate() {
            let mut stack = std::mem::take(entry(&mut self.stacks, track_events.track.0));
            for (events, sum) in sums.parts(batch, list) {
                self.read_events(&batch.process, events, &mut stack, names);
                stack.last_mut().zip(sum).into_iter().for_each(|(parent, sum)| parent.add(*sum));
            }
            self.stacks[track_events.track.0 as usize] = stack;
            self.credit_thread(match batch.process.tracks[track_events.track].kind {
                TrackKind::Lane { thread: Some(thread) } => thread,
                _ => track_events.track,
            });
        }
    }

    /// Reads `groups` on behalf of the process's own profiler, which later [merges](Self::merge) this one.
    pub(super) fn sum(
        &mut self,
        batch: &Batch,
        groups: &[Subtrees],
        names: &mut SiteIds,
    ) -> Sums<Inside> {
        let (mut sums, mut stack) = (Vec::new(), vec![ProfiledSpan::default()]);
        for of_track in groups.chunk_by(|a, b| a.place.list == b.place.list) {
            for Subtrees { place, .. } in of_track {
                self.read_events(&batch.process, place.of(batch), &mut stack, names);
                sums.push((*place, std::mem::take(&mut stack[0].inside)));
            }
            self.credit_thread(batch.per_track[of_track[0].place.list].track);
        }
        Sums(sums)
    }

    pub(super) fn merge(&mut self, other: Self) {
        for ((theirs, _), name) in other.regions.iter().zip(0..) {
            entry(&mut self.regions, name).0.add_lengths(theirs);
        }
        for (key, share) in other.by_thread {
            *self.by_thread.entry(key).or_default() += share;
        }
    }

    /// Gives `thread` the shares of the events that were just read.
    fn credit_thread(&mut self, thread: TrackId) {
        for name in self.names_in_track.drain(..) {
            let share = std::mem::take(&mut self.regions[name.0 as usize].1);
            *self.by_thread.entry((name, thread)).or_default() += share;
        }
    }

    fn read_events(
        &mut self,
        process: &Process,
        events: EventSlice<'_>,
        stack: &mut Vec<ProfiledSpan>,
        names: &mut SiteIds,
    ) {
        for (event, details) in events.iter() {
            if details.iter().any(|detail| matches!(detail, Detail::Flag(Arg::LaunchOnly))) {
                entry(&mut self.regions, names.get(process, event.name).0.0).0.launch_only = true;
            }
            if event.phase == Phase::Begin {
                let parent = || stack.last().and_then(|parent| parent.node);
                let node = self
                    .tree
                    .as_mut()
                    .and_then(|tree| tree.enter(parent(), names.get(process, event.name).0));
                stack.push(ProfiledSpan { begin: event.time, inside: Inside::default(), node });
            } else if event.phase == Phase::End
                && let Some(span) = stack.pop()
            {
                let (name, role) = names.get(process, event.name);
                let length = event.time.since(span.begin);
                let own = length.saturating_sub(span.inside.total);
                let is_wait =
                    matches!(role.activity(), Activity::Barrier | Activity::Wait | Activity::Mpi);
                let waited = span.inside.waited + if is_wait { own } else { 0 };
                if let Some(parent) = stack.last_mut() {
                    parent.add(Inside { total: length, waited });
                }
                if let Some(tree) = &mut self.tree {
                    tree.credit(span.node, own);
                }
                let (region, share) = entry(&mut self.regions, name.0);
                region.longest = region.longest.max(length);
                region.shortest_inverted = region.shortest_inverted.max(!length);
                region.lengths.add(length);
                if share.count == 0 {
                    self.names_in_track.push(name);
                }
                let work = if is_wait { 0 } else { length.saturating_sub(waited) };
                *share += ThreadShare { count: 1, total: length, own, work };
            }
        }
    }

    /// Extends each thread's figures to the whole run. A name with no recorded span is added if it `is_chosen`.
    pub(super) fn apply_estimates(
        &mut self,
        estimates: HashMap<(NameId, TrackId), Estimate>,
        is_chosen: impl Fn(NameId) -> bool,
    ) {
        for (key, Estimate { recorded, whole }) in estimates {
            let (count, total) = (whole.count.round() as u64, whole.total as u64);
            if let Some(share) = self.by_thread.get_mut(&key) {
                // The filters may have kept only some of the recorded spans.
                let scale =
                    |time: u64| (time as f64 * whole.total / recorded.total.max(1.0)) as u64;
                *share = ThreadShare {
                    count: ((share.count as f64 * whole.count / recorded.count.max(1.0)).round()
                        as u64)
                        .max(1),
                    total: scale(share.total),
                    own: scale(share.own),
                    work: scale(share.work),
                };
            } else if recorded.count == 0.0 && is_chosen(key.0) {
                self.by_thread.insert(key, ThreadShare { count, total, own: total, work: total });
            }
            entry(&mut self.regions, key.0.0).0.estimated = true;
        }
    }

    pub(super) fn by_thread(&self, process: &Process) -> ThreadRegions {
        let mut rows = ThreadRegions::new();
        for (&(name, track), &share) in &self.by_thread {
            let track = &process.tracks[track];
            let number =
                if let TrackKind::Thread(it) = &track.kind { Some(it.index) } else { None };
            *rows.entry((number, track.name.clone(), Site::new(process, name))).or_default() +=
                share;
        }
        rows
    }

    pub(super) fn finish(
        self,
        process: &Process,
        regions: &mut BTreeMap<Site, Region>,
        tree: Option<&mut Tree<Site>>,
    ) {
        let mut shares: HashMap<NameId, Vec<ThreadShare>> = HashMap::default();
        for ((name, _), share) in self.by_thread {
            shares.entry(name).or_default().push(share);
        }
        for (name, shares) in shares {
            let (here, _) = &self.regions[name.0 as usize];
            let region = regions.entry(Site::new(process, name)).or_default();
            let (mut all, mut thread_work) = (ThreadShare::default(), Spread::default());
            for share in shares {
                all += share;
                region.threads.add(share.total);
                thread_work.add(share.work);
            }
            let skew = thread_work.skew(all.work);
            region.thread_skew.most += skew.most;
            region.thread_skew.mean += skew.mean;
            region.count += all.count;
            region.total += all.total;
            region.own += all.own;
            region.work += all.work;
            region.add_lengths(here);
            region.processes.add(all.total);
            region.process_work.add(all.work);
        }
        if let (Some(tree), Some(here)) = (tree, &self.tree) {
            tree.merge(here, |name| Site::new(process, *name));
        }
    }
}
