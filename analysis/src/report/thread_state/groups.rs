//! Reading a group of subtrees from a state of its own, and adding that to the thread's true state afterwards.

use std::ops::AddAssign;

use otrace_timeline::dense::entry;
use otrace_timeline::{Activity, Nanos};

use super::{BarrierSpan, Membership, ProcessTotals, RegionsOutsideMpi, Release, ThreadState};
use crate::report::barriers::Spent;
use crate::report::subtrees::Enclosing;

impl ThreadState {
    /// A state for a group of subtrees. Its running totals start at 0.
    pub fn inside(enclosing: &[Enclosing]) -> Self {
        let mut thread = Self::default();
        for &Enclosing { site, team, waits_for_gpu } in enclosing {
            if site.1.activity() == Activity::ImplicitTask {
                let (key, joined) = (thread.region_key(), Spent::default());
                thread.teams.push(Membership {
                    team,
                    key,
                    joined,
                    released: None,
                    construct: None,
                });
            }
            thread.open(Nanos(0), site, waits_for_gpu);
        }
        thread
    }
}

impl ProcessTotals {
    /// Moves `thread` past a group of subtrees that starts at `start`. `group` is the state that has read it, and
    /// `regions` its outermost regions.
    pub fn pass(
        &mut self,
        thread: &mut ThreadState,
        start: Nanos,
        group: &ThreadState,
        regions: RegionsOutsideMpi,
    ) {
        let (idle, at_barriers, in_mpi, in_tasks) =
            (thread.idle, thread.at_barriers, thread.in_mpi(), thread.in_tasks);
        let continued = |Release { spent, in_tasks: more, after }| {
            let (useful, busy) =
                (spent.useful.saturating_sub(idle), spent.busy.saturating_sub(at_barriers));
            Release { spent: Spent { useful, busy, in_mpi }, in_tasks: in_tasks + more, after }
        };
        if let Some((member, theirs)) = thread.teams.last_mut().zip(group.teams.last()) {
            if let Some((first, previous)) = group.first_barrier.zip(member.released) {
                let (release, construct) =
                    (continued(first.release), member.construct.take().max(first.construct));
                self.arrive(member, previous, BarrierSpan { release, construct, ..first });
                member.released = theirs.released.map(continued);
            }
            member.construct = member.construct.max(theirs.construct);
        }
        if let Some((parent, theirs)) = thread.stack.last_mut().zip(group.stack.last()) {
            parent.inside += theirs.inside;
        }
        if let Some((time, name)) = group.first_task_switch {
            self.switch_task(thread, time, name);
            thread.last_task_switch = group.last_task_switch;
        }
        if let Some(outside) = self.outside_mpi(start) {
            outside.length += regions.length;
            outside.useful += regions.useful;
        }
        thread.primary_arrival = group.primary_arrival.or(thread.primary_arrival);
        thread.idle += group.idle;
        thread.at_barriers += group.at_barriers;
        thread.in_tasks += group.in_tasks;
        thread.in_teams += group.in_teams;
        thread.useful_in_teams += group.useful_in_teams;
        thread.waited_in_teams += group.waited_in_teams;
        thread.waited_alone += group.waited_alone;
    }

    /// Adds the totals by site of a reader that has only summed groups.
    pub fn merge(&mut self, other: Self) {
        fn add<T: AddAssign + Default>(ours: &mut Vec<T>, theirs: Vec<T>) {
            theirs.into_iter().zip(0..).for_each(|(theirs, name)| *entry(ours, name) += theirs);
        }
        add(&mut self.waits, other.waits);
        add(&mut self.tasks, other.tasks);
        add(&mut self.before_barriers, other.before_barriers);
        add(&mut self.outermost, other.outermost);
        for (schedule, name) in other.schedules.into_iter().zip(0..) {
            schedule.into_iter().for_each(|schedule| self.note_schedule(name, schedule));
        }
        self.any_barrier |= other.any_barrier;
    }
}
