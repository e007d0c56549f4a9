//! Reads a process's threads and locks, and works out its efficiency, waits, tasks and MPI time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use otrace_timeline::dense::entry;
use otrace_timeline::{
    Batch, Detail, EventSlice, NameId, Nanos, Phase, Process, Role, Thread, ThreadRole,
    TrackEvents, TrackId, TrackKind,
};

use super::barriers::{Arrival, BarrierInstance, BarrierKey, Known};
use super::binding::Bindings;
use super::breakdown::Breakdown;
use super::communication::MpiCalls;
use super::coverage::Coverage;
use super::efficiency::{Efficiency, ParallelRegion, SiteInKernel, TaskTotals, Wait};
use super::findings::{Findings, ProcessChecks, SharedWork};
use super::pauses::Pauses;
use super::ranks::{CallLog, RankThreads};
use super::subtrees::{Subtrees, Sums};
use super::thread_state::{ProcessTotals, RegionsOutsideMpi, ThreadState};
use super::thread_time;
use crate::site::{Site, SiteIds};

/// What the threads of all processes did.
#[derive(Default)]
pub(super) struct ThreadTotals {
    pub parallel: BTreeMap<SiteInKernel, ParallelRegion>,
    pub waits: BTreeMap<Site, Wait>,
    pub tasks: BTreeMap<Site, TaskTotals>,
    pub mpi: BTreeMap<Site, MpiCalls>,
    pub bindings: Bindings,
}

/// What the threads of one process did.
pub(super) struct ProcessThreads {
    pub efficiency: Efficiency,
    pub breakdown: Breakdown,
    /// The thread that stands for the process outside parallel regions.
    pub leader: Option<TrackId>,
    pub log: CallLog,
    pub in_mpi_window: RankThreads,
}

/// What is left for a process's own reader, of the groups that another has summed.
#[derive(Default)]
pub(super) struct ThreadSums {
    /// For each group: its start, the state after it, and its outermost regions.
    groups: Sums<(Nanos, ThreadState, RegionsOutsideMpi)>,
    /// The arrivals whose teams were not complete.
    executions: Vec<Arrival>,
    barriers: Vec<Arrival>,
    parallel: Coverage,
}

impl ThreadSums {
    pub fn is_empty(&self) -> bool {
        self.groups.0.is_empty()
    }
}

/// Reads one process.
#[derive(Default)]
pub(super) struct ThreadReader {
    threads: Vec<ThreadState>,
    totals: ProcessTotals,
    /// Whole regions, whose key has no barrier, and the parts that end at each barrier.
    by_key: HashMap<BarrierKey, ParallelRegion>,
    teams: ParallelRegion,
    /// For each lock, the thread and site that held it last.
    holders: Vec<Option<(TrackId, NameId)>>,
    /// For each site that held a lock, whether another thread held that lock too.
    shared: Vec<Option<bool>>,
}

impl ThreadReader {
    pub(super) fn read(&mut self, batch: &Batch, names: &mut SiteIds, sums: &ThreadSums) {
        let process = &*batch.process;
        // The program's own threads come first, since a worker's regions are placed by their `MPI_Init`.
        for role in [ThreadRole::Program, ThreadRole::Worker] {
            let tracks = batch.per_track.iter().map(|events| events.track).enumerate();
            for (list, track) in
                tracks.filter(|(_, track)| process.tracks[*track].kind.thread_role() == Some(role))
            {
                let thread = entry(&mut self.threads, track.0);
                for (events, sum) in sums.groups.parts(batch, list) {
                    read_thread(&mut self.totals, process, (track, thread), events, names);
                    if let Some((start, group, regions)) = sum {
                        self.totals.pass(thread, *start, group, *regions);
                    }
                }
            }
        }
        for events in &batch.per_track {
            if let TrackKind::Lane { thread: Some(thread) } = process.tracks[events.track].kind {
                self.read_lane(process, events, thread, names);
            }
        }
        self.totals.log.follow_requests(process);
        self.totals.parallel.extend(&sums.parallel);
        self.totals.executions.extend(&sums.executions);
        self.totals.barriers.extend(&sums.barriers);
        self.take_complete(Known::All);
    }

    /// Reads `groups` on behalf of the process's own reader, which later [merges](Self::merge) this one. They have no
    /// MPI call in or around them.
    pub(super) fn sum(
        &mut self,
        batch: &Batch,
        groups: &[Subtrees],
        names: &mut SiteIds,
    ) -> ThreadSums {
        let (process, mut sums) = (&*batch.process, Vec::new());
        for Subtrees { place, enclosing } in groups {
            let (track, events) = (batch.per_track[place.list].track, place.of(batch));
            if process.tracks[track].kind.thread_role() != Some(ThreadRole::Helper) {
                let mut thread = ThreadState::inside(enclosing);
                read_thread(&mut self.totals, process, (track, &mut thread), events, names);
                let regions = std::mem::take(&mut self.totals.before_init);
                sums.push((*place, (events.events[0].time, thread, regions)));
            }
        }
        self.take_complete(Known::Some);
        ThreadSums {
            groups: Sums(sums),
            executions: self.totals.executions.take_waiting(),
            barriers: self.totals.barriers.take_waiting(),
            parallel: std::mem::take(&mut self.totals.parallel),
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.totals.merge(other.totals);
        self.teams += other.teams;
        other.by_key.into_iter().for_each(|(key, sum)| *self.by_key.entry(key).or_default() += sum);
    }

    fn take_complete(&mut self, known: Known) {
        let mut add = |instance: &BarrierInstance| match self.by_key.get_mut(&instance.key) {
            Some(sum) => *sum += instance.into(),
            None => _ = self.by_key.insert(instance.key, instance.into()),
        };
        self.totals.executions.take_complete(known, |instance| {
            add(&instance);
            if instance.size > 1 {
                self.teams += (&instance).into();
            }
        });
        self.totals.barriers.take_complete(known, |instance| add(&instance));
    }

    fn read_lane(&mut self, process: &Process, lane: &TrackEvents, of: TrackId, ids: &mut SiteIds) {
        for (event, details) in lane.iter().filter(|(event, _)| event.phase == Phase::Begin) {
            if let (name, Role::MutexHold) = ids.get(process, event.name) {
                self.hold(of, name, details);
            }
        }
    }

    fn hold(&mut self, thread: TrackId, name: NameId, details: &[Detail]) {
        for detail in details {
            let Detail::Lock { id, .. } = *detail else { continue };
            entry(&mut self.shared, name.0).get_or_insert(false);
            let before = entry(&mut self.holders, id).replace((thread, name));
            if let Some((_, site)) = before.filter(|(holder, _)| *holder != thread) {
                self.shared[site.0 as usize] = Some(true);
                self.shared[name.0 as usize] = Some(true);
            }
        }
    }

    pub(super) fn finish(
        mut self,
        process: &Process,
        pauses: &Pauses,
        report: &mut ThreadTotals,
        findings: &mut Findings,
    ) -> ProcessThreads {
        let runtime = pauses.recorded(process.start, process.end);
        let parallel = std::mem::take(&mut self.totals.parallel).total().min(runtime);
        let team = self.team(process);
        let sum = |part: fn(&ThreadState) -> u64| self.threads.iter().map(part).sum::<u64>();
        // Threads of the program's own may lead teams side by side.
        let side_by_side = sum(|thread| thread.in_teams).div_ceil(parallel.max(1));
        let threads = (team.len() as u64).max(side_by_side).max(self.teams.threads).max(1);
        let leader = self.leader(process).map(|(track, ..)| track);
        let leading = leader.map(|track| &self.threads[track.0 as usize]);
        let serial_mpi = leading.map_or(0, |thread| thread.waited_alone.mpi);
        let useful_serial = (runtime - parallel).saturating_sub(serial_mpi);
        let useful = useful_serial + sum(|thread| thread.useful_in_teams);
        let efficiency = Efficiency {
            runtime,
            parallel,
            threads,
            useful: useful / threads,
            mpi: sum(ThreadState::in_mpi),
            teams: self.teams,
            lacks_barriers: self.teams.count > 0 && !self.totals.any_barrier,
        };
        report.bindings.add(process, &team, &efficiency);

        let mut barriers = ParallelRegion::default();
        let parts = self.by_key.iter().filter(|(key, _)| key.barrier.is_some());
        parts.for_each(|(_, parts)| barriers += *parts);
        let outermost = &self.totals.outermost;
        let breakdown =
            thread_time::divide(&efficiency, leading, &self.threads, &barriers, outermost);

        let mut checks = ProcessChecks::new(process, &efficiency, findings);
        self.finish_regions(process, report, &mut checks);
        checks.small_teams(outermost, &breakdown);
        self.finish_sites(process, report, &mut checks);
        let in_mpi_window = RankThreads {
            threads,
            useful: useful.saturating_sub(self.useful_outside_mpi(process, pauses)),
            in_mpi_in_teams: sum(|thread| thread.waited_in_teams.mpi),
            behind_mpi: barriers.behind_mpi,
        };
        ProcessThreads { efficiency, breakdown, leader, log: self.totals.log, in_mpi_window }
    }

    /// The useful time before `MPI_Init` and after `MPI_Finalize`, summed over threads.
    fn useful_outside_mpi(&self, process: &Process, pauses: &Pauses) -> u64 {
        let ProcessTotals { log, before_init, after_finalize, .. } = &self.totals;
        let before = log.init_end.map(|init| (process.start, init, before_init, Role::MpiInit));
        let after =
            log.finalize_begin.map(|at| (at, process.end, after_finalize, Role::MpiFinalize));
        let edges = [before, after].into_iter().flatten().map(|(from, to, regions, call)| {
            let elsewhere = regions.length + log.time_in(call);
            pauses.recorded(from, to).saturating_sub(elsewhere) + regions.useful
        });
        edges.sum()
    }

    fn finish_regions(
        &self,
        process: &Process,
        all: &mut ThreadTotals,
        checks: &mut ProcessChecks,
    ) {
        let site = |name| Site::new(process, name);
        let mut between_barriers = HashMap::<BarrierKey, ParallelRegion>::default();
        for (&key, &parts) in self.by_key.iter().filter(|(key, _)| key.barrier.is_some()) {
            *between_barriers.entry(BarrierKey { barrier: None, ..key }).or_default() += parts;
        }
        for (key, executions) in &self.by_key {
            let place = SiteInKernel { site: site(key.region), kernel: key.kernel.map(site) };
            let Some(barrier) = key.barrier else {
                if let Some(parts) = between_barriers.get(key) {
                    checks.tiny_regions(&place, executions, parts);
                }
                *all.parallel.entry(place).or_default() += *executions;
                continue;
            };
            let before = self.totals.before_barriers.get(barrier.0 as usize);
            let before = before.copied().unwrap_or_default();
            let construct = before.longest_construct.map(|(_, name)| {
                let schedule = self.totals.schedules.get(name.0 as usize).copied().flatten();
                let schedule = schedule.map(|text| process.texts[text].as_str());
                SharedWork::of_construct(process.names[name].role, schedule)
            });
            checks.imbalance(place, site(barrier), executions, before, construct);
        }
    }

    fn finish_sites(
        &self,
        process: &Process,
        report: &mut ThreadTotals,
        checks: &mut ProcessChecks,
    ) {
        let site = |name| Site::new(process, name);
        // A site's waits and its holds have different names, and the same location.
        let holds = |shared: bool| -> HashSet<_> {
            let sites = self.shared.iter().zip(0..).filter(|(state, _)| **state == Some(shared));
            sites.map(|(_, name)| &process.names[NameId(name)].location).collect()
        };
        let (private, shared) = (holds(false), holds(true));
        for (&wait, name) in self.totals.waits.iter().zip(0..).filter(|(wait, _)| wait.count > 0) {
            let site = site(NameId(name));
            let alone = private.contains(&site.location) && !shared.contains(&site.location);
            if site.role == Role::MutexWait && !alone {
                checks.contention(&site, &wait);
            }
            *report.waits.entry(site).or_default() += wait;
        }
        for (&tasks, name) in self.totals.tasks.iter().zip(0..).filter(|(t, _)| t.count > 0) {
            checks.tiny_tasks(&site(NameId(name)), &tasks);
            *report.tasks.entry(site(NameId(name))).or_default() += tasks;
        }
        let used = |(calls, _): &(&MpiCalls, _)| calls.count > 0 || calls.total > 0;
        for (&calls, name) in self.totals.mpi.iter().zip(0..).filter(used) {
            *report.mpi.entry(site(NameId(name))).or_default() += calls;
        }
    }

    /// The processors of the workers that took part in regions, and of the thread that leads them.
    fn team<'p>(&self, process: &'p Process) -> Vec<&'p [u32]> {
        let workers = self.threads_of(process, ThreadRole::Worker);
        let workers = workers.filter(|(_, state, _)| state.in_teams > 0);
        workers.chain(self.leader(process)).map(|(.., thread)| &thread.cpus[..]).collect()
    }

    /// The thread that stands for the program's serial time: the one that was longest in teams, or else
    /// in MPI.
    fn leader<'p>(&self, process: &'p Process) -> Option<(TrackId, &ThreadState, &'p Thread)> {
        let own = self.threads_of(process, ThreadRole::Program);
        own.max_by_key(|(_, state, thread)| (state.in_teams, state.in_mpi(), Reverse(thread.index)))
    }

    fn threads_of<'p>(
        &self,
        process: &'p Process,
        role: ThreadRole,
    ) -> impl Iterator<Item = (TrackId, &ThreadState, &'p Thread)> {
        let tracks = self.threads.iter().zip(0..);
        tracks.filter_map(move |(state, track)| match &process.tracks[TrackId(track)].kind {
            TrackKind::Thread(thread) if thread.role == role => {
                Some((TrackId(track), state, thread))
            }
            _ => None,
        })
    }
}

fn read_thread(
    totals: &mut ProcessTotals,
    process: &Process,
    (track, thread): (TrackId, &mut ThreadState),
    events: EventSlice<'_>,
    names: &mut SiteIds,
) {
    for (event, details) in events.iter() {
        match event.phase {
            Phase::Begin => {
                let site = names.get(process, event.name);
                totals.begin(process, (track, thread), event.time, site, details)
            }
            Phase::End => totals.end(thread, event.time, details),
            Phase::Instant => {
                if let Some((open, call)) = thread.mpi_call()
                    && names.get(process, event.name).1 == Role::MpiMessage
                {
                    open.receive(details);
                    totals.log.note(*call, event.time, details);
                }
            }
            Phase::Counter => {}
        }
    }
}
