//! Follows one thread's spans, and separates its work from its waiting.

mod groups;

use std::ops::AddAssign;

use otrace_timeline::dense::entry;
use otrace_timeline::{Activity, Arg, Detail, NameId, Nanos, Process, Role, Team, TextId, TrackId};

use super::barriers::{Arrival, BarrierInstances, BarrierKey, Spent};
use super::communication::{MpiCalls, OpenMpiCall};
use super::coverage::Coverage;
use super::efficiency::{TaskTotals, Wait};
use super::findings::{BeforeBarrier, FREE_LOCK, TINY_TASK};
use super::gpu_wait::waits_for_gpu;
use super::ranks::CallLog;
use super::subtrees::team_in;

struct OpenSpan {
    name: NameId,
    role: Role,
    waits_for_gpu: bool,
    begin: Nanos,
    inside: u64,
    /// The thread's `idle` and `in_tasks` together, at the begin.
    elsewhere: u64,
}

/// A thread's share of a region, in progress.
struct Membership {
    team: Option<Team>,
    key: Option<BarrierKey>,
    /// The thread's running totals at the begin.
    joined: Spent,
    /// `None` in a state that starts inside the team, up to its first barrier.
    released: Option<Release>,
    /// The longest worksharing construct since then, and its length.
    construct: Option<(u64, NameId)>,
}

/// A thread's running totals as it joins a team or leaves a barrier.
#[derive(Clone, Copy)]
struct Release {
    spent: Spent,
    in_tasks: u64,
    /// The moment after the barrier's end, or 0.
    after: Nanos,
}

#[derive(Clone, Copy)]
struct BarrierSpan {
    name: NameId,
    begin: Nanos,
    end: Nanos,
    release: Release,
    /// The longest construct that led up to it.
    construct: Option<(u64, NameId)>,
}

/// What a thread waited for, besides its team.
#[derive(Clone, Copy, Default)]
pub(super) struct Waited {
    pub locks: u64,
    /// In waits for tasks that were too long to be the runtime's own work.
    pub tasks: u64,
    pub recorder: u64,
    pub gpu: u64,
    pub mpi: u64,
}

impl AddAssign for Waited {
    fn add_assign(&mut self, other: Self) {
        self.locks += other.locks;
        self.tasks += other.tasks;
        self.recorder += other.recorder;
        self.gpu += other.gpu;
        self.mpi += other.mpi;
    }
}

#[derive(Default)]
pub(super) struct ThreadState {
    stack: Vec<OpenSpan>,
    teams: Vec<Membership>,
    /// Each with its index in the process's log.
    mpi_calls: Vec<(OpenMpiCall, u32)>,
    /// The first thread's share of a region, until the region has ended too.
    primary_arrival: Option<Arrival>,
    /// Running totals over the spans that have ended.
    idle: u64,
    at_barriers: u64,
    in_tasks: u64,
    pub in_teams: u64,
    pub useful_in_teams: u64,
    pub waited_in_teams: Waited,
    pub waited_alone: Waited,
    last_task_switch: Option<Nanos>,
    /// The two things that a state which starts [inside](Self::inside) a thread's spans cannot account for.
    first_task_switch: Option<(Nanos, NameId)>,
    first_barrier: Option<BarrierSpan>,
}

impl ThreadState {
    #[inline(always)]
    fn open(&mut self, begin: Nanos, (name, role): (NameId, Role), waits_for_gpu: bool) {
        let elsewhere = self.idle + self.in_tasks;
        self.stack.push(OpenSpan { name, role, waits_for_gpu, begin, inside: 0, elsewhere });
    }

    pub fn in_mpi(&self) -> u64 {
        self.waited_in_teams.mpi + self.waited_alone.mpi
    }

    /// Clocks that stop while the thread waits. Only the difference of two readings has a meaning.
    fn spent(&self, now: Nanos) -> Spent {
        Spent {
            useful: now.0.saturating_sub(self.idle),
            busy: now.0.saturating_sub(self.at_barriers),
            in_mpi: self.in_mpi(),
        }
    }

    fn waited(&mut self) -> &mut Waited {
        if self.teams.is_empty() { &mut self.waited_alone } else { &mut self.waited_in_teams }
    }

    /// The innermost MPI call that the thread is in.
    #[inline]
    pub fn mpi_call(&mut self) -> Option<&mut (OpenMpiCall, u32)> {
        self.mpi_calls.last_mut()
    }

    /// The key of the region whose first implicit task is about to begin on this thread.
    fn region_key(&self) -> Option<BarrierKey> {
        let mut above = self.stack.iter().rev();
        let region = above.next().filter(|parent| parent.role.activity() == Activity::Fork)?.name;
        let kernel = above.next().filter(|outer| outer.role == Role::KokkosFor);
        Some(BarrierKey { region, kernel: kernel.map(|kernel| kernel.name), barrier: None })
    }
}

/// The outermost executions of one region.
#[derive(Clone, Copy, Default)]
pub(super) struct Outermost {
    pub length: u64,
    /// The lengths, each multiplied by its team's size.
    pub team_time: u64,
}

impl AddAssign for Outermost {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.length += other.length;
        self.team_time = self.team_time.saturating_add(other.team_time);
    }
}

/// The regions that ran before `MPI_Init`, or after `MPI_Finalize`.
#[derive(Clone, Copy, Default)]
pub(super) struct RegionsOutsideMpi {
    pub length: u64,
    /// Summed over threads.
    pub useful: u64,
}

/// What all the threads of a process add to.
#[derive(Default)]
pub(super) struct ProcessTotals {
    /// The executions of whole regions.
    pub executions: BarrierInstances,
    pub barriers: BarrierInstances,
    /// The time inside outermost regions.
    pub parallel: Coverage,
    /// These six are indexed by the id of a site's name.
    pub waits: Vec<Wait>,
    pub tasks: Vec<TaskTotals>,
    pub mpi: Vec<MpiCalls>,
    pub before_barriers: Vec<BeforeBarrier>,
    pub outermost: Vec<Outermost>,
    pub schedules: Vec<Option<TextId>>,
    pub any_barrier: bool,
    pub log: CallLog,
    /// If the timeline turns out to have no `MPI_Init`, the first means nothing.
    pub before_init: RegionsOutsideMpi,
    pub after_finalize: RegionsOutsideMpi,
}

impl ProcessTotals {
    #[inline]
    pub fn begin(
        &mut self,
        process: &Process,
        (track, thread): (TrackId, &mut ThreadState),
        now: Nanos,
        (name, role): (NameId, Role),
        details: &[Detail],
    ) {
        let mut is_gpu_wait = false;
        match role.activity() {
            Activity::ImplicitTask => {
                let (team, key, joined) =
                    (team_in(details), thread.region_key(), thread.spent(now));
                let released =
                    Some(Release { spent: joined, in_tasks: thread.in_tasks, after: Nanos(0) });
                thread.teams.push(Membership { team, key, joined, released, construct: None });
            }
            Activity::Task => _ = self.switch_task(thread, now, name),
            Activity::Mpi => {
                let call = self.log.begin(track, now, (name, role), !thread.teams.is_empty());
                self.log.note(call, now, details);
                thread.mpi_calls.push((OpenMpiCall::begin(details), call));
            }
            Activity::Work if role == Role::Loop => {
                if let [Detail::Text(Arg::Kind, schedule), ..] = *details {
                    self.note_schedule(name.0, schedule);
                }
            }
            Activity::Work => is_gpu_wait = waits_for_gpu(process, role, details),
            Activity::Fork | Activity::Barrier | Activity::Wait => {}
        }
        thread.open(now, (name, role), is_gpu_wait);
    }

    #[inline]
    pub fn end(&mut self, thread: &mut ThreadState, end: Nanos, details: &[Detail]) {
        let Some(span) = thread.stack.pop() else { return };
        let OpenSpan { name, role, begin, .. } = span;
        let length = end.since(begin);
        let own = length.saturating_sub(span.inside);
        if let Some(parent) = thread.stack.last_mut() {
            parent.inside += length;
        }
        match role.activity() {
            Activity::ImplicitTask => self.leave_team(thread, begin, end),
            Activity::Task => {
                let work = length.saturating_sub(thread.idle + thread.in_tasks - span.elsewhere);
                thread.in_tasks += work;
                let tasks = self.switch_task(thread, end, name);
                tasks.work += work;
                tasks.count += u64::from(details.iter().any(|d| matches!(d, Detail::TaskComplete)));
            }
            Activity::Fork => {
                thread.idle += own;
                self.end_region(thread, name, begin, end);
            }
            activity @ (Activity::Barrier | Activity::Wait) => {
                thread.idle += own;
                let blocked = if own > FREE_LOCK { own } else { 0 };
                *entry(&mut self.waits, name.0) +=
                    Wait { count: 1, lost: own, longest: own, blocked };
                if activity == Activity::Barrier {
                    thread.at_barriers += own;
                    self.leave_barrier(thread, name, begin, end);
                } else if role == Role::MutexWait {
                    thread.waited().locks += own;
                } else if role == Role::Stall {
                    thread.waited().recorder += own;
                } else if own >= TINY_TASK {
                    thread.waited().tasks += own;
                }
            }
            Activity::Mpi => {
                let Some((open, call)) = thread.mpi_calls.pop() else { return };
                let calls = open.end(own, details);
                thread.idle += calls.total;
                thread.waited().mpi += calls.total;
                *entry(&mut self.mpi, name.0) += calls;
                self.log.note(call, end, details);
                self.log.end(call, end, calls.total);
            }
            Activity::Work if span.waits_for_gpu => thread.waited().gpu += own,
            Activity::Work => {
                if matches!(role, Role::Loop | Role::Sections | Role::Single | Role::Masked)
                    && let Some(member) = thread.teams.last_mut()
                {
                    member.construct = member.construct.max(Some((length, name)));
                }
            }
        }
    }

    fn leave_team(&mut self, thread: &mut ThreadState, begin: Nanos, end: Nanos) {
        let Some(Membership { team, key, joined, .. }) = thread.teams.pop() else { return };
        let spent = thread.spent(end).since(joined);
        if thread.teams.is_empty() {
            thread.in_teams += end.since(begin);
            thread.useful_in_teams += spent.useful;
            self.outside_mpi(begin).into_iter().for_each(|regions| regions.useful += spent.useful);
        }
        match team.map(|team| Arrival { team, begin, end, after_previous: Nanos(0), spent, key }) {
            Some(arrival) if key.is_none() => self.executions.arrive(arrival),
            arrival => thread.primary_arrival = arrival,
        }
    }

    fn end_region(&mut self, thread: &mut ThreadState, name: NameId, begin: Nanos, end: Nanos) {
        let (arrival, length) = (thread.primary_arrival.take(), end.since(begin));
        if thread.teams.is_empty() {
            self.parallel.add(begin, end);
            self.outside_mpi(begin).into_iter().for_each(|regions| regions.length += length);
            if let Some(Arrival { team, .. }) = arrival {
                let team_time = length.saturating_mul(team.size.into());
                *entry(&mut self.outermost, name.0) += Outermost { length, team_time };
            }
        }
        if let Some(arrival) = arrival {
            self.executions.arrive(Arrival { begin, end, ..arrival });
        }
    }

    fn outside_mpi(&mut self, time: Nanos) -> Option<&mut RegionsOutsideMpi> {
        if self.log.finalize_begin.is_some_and(|finalize| time >= finalize) {
            return Some(&mut self.after_finalize);
        }
        self.log.init_end.is_none_or(|init| time < init).then_some(&mut self.before_init)
    }

    fn leave_barrier(&mut self, thread: &mut ThreadState, name: NameId, begin: Nanos, end: Nanos) {
        self.any_barrier = true;
        let release = Release {
            spent: thread.spent(end),
            in_tasks: thread.in_tasks,
            after: Nanos(end.0 + 1),
        };
        let Some(member) = thread.teams.last_mut() else { return };
        let barrier = BarrierSpan { name, begin, end, release, construct: member.construct.take() };
        match member.released.replace(release) {
            Some(previous) => self.arrive(member, previous, barrier),
            None => thread.first_barrier = Some(barrier),
        }
    }

    #[inline(always)]
    fn arrive(&mut self, member: &Membership, previous: Release, barrier: BarrierSpan) {
        let Some(team) = member.team else { return };
        let BarrierSpan { name, begin, end, release, construct } = barrier;
        let (spent, in_tasks) =
            (release.spent.since(previous.spent), release.in_tasks - previous.in_tasks);
        if in_tasks > 0 || spent.in_mpi > 0 || construct.is_some() {
            *entry(&mut self.before_barriers, name.0) += BeforeBarrier {
                in_tasks,
                in_mpi: spent.in_mpi,
                in_constructs: construct.map_or(0, |(length, _)| length),
                longest_construct: construct,
            };
        }
        let key = member.key.map(|key| BarrierKey { barrier: Some(name), ..key });
        self.barriers.arrive(Arrival {
            team,
            begin,
            end,
            after_previous: previous.after,
            spent,
            key,
        });
    }

    /// If a loop has had several schedules, any one is kept, but the same in whatever order they come.
    #[inline]
    fn note_schedule(&mut self, name: u32, schedule: TextId) {
        let kept = entry(&mut self.schedules, name);
        *kept = Some(kept.filter(|kept| kept.0 > schedule.0).unwrap_or(schedule));
    }

    fn switch_task(
        &mut self,
        thread: &mut ThreadState,
        now: Nanos,
        name: NameId,
    ) -> &mut TaskTotals {
        let tasks = entry(&mut self.tasks, name.0);
        match thread.last_task_switch.replace(now).map(|last| now.since(last)) {
            Some(since) => tasks.switching += if since < TINY_TASK { since } else { 0 },
            None => thread.first_task_switch = Some((now, name)),
        }
        tasks
    }
}
