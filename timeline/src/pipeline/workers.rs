//! The workers that take a schedule's steps.
//!
//! No thread has a fixed step or ever blocks. A worker takes whichever step is ready. When none is, it does
//! one of rayon's other jobs, such as a slice that a replay has offered, and looks again.

use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result};
use rayon::Scope;

use super::schedule::{Queued, ReplayState, Schedule, Step};
use crate::model::Batch;
use crate::source::{Source, Window};

/// Takes all the steps of `schedule`. `watch` sees each batch before it is planned.
pub(super) fn run<Done: Send>(
    source: &dyn Source,
    schedule: Schedule<'_, Done>,
    watch: &(dyn Fn(&Batch) -> Result<()> + Sync),
    output: &str,
) -> Result<()> {
    let has_yielded = vec![false; schedule.threads];
    let state = Mutex::new(SharedState { schedule, workers: 1, has_yielded, error: None });
    let pipeline = Pipeline { source, watch, output, state };
    rayon::scope(|scope| pipeline.work(scope));

    let mut state = pipeline.lock();
    assert!(state.error.is_some() || state.schedule.is_finished(), "the pipeline stopped early");
    state.error.take().map_or(Ok(()), Err)
}

struct SharedState<'a, Done> {
    schedule: Schedule<'a, Done>,
    workers: usize,
    /// By thread, whether its worker is doing another job meanwhile. Such a worker is not counted.
    has_yielded: Vec<bool>,
    error: Option<anyhow::Error>,
}

impl<Done> SharedState<'_, Done> {
    fn next_step(&self) -> Option<Step> {
        self.schedule.next_step().filter(|_| self.error.is_none())
    }

    /// Keeps the first error, which stops all workers.
    fn check<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| _ = self.error.get_or_insert(error)).ok()
    }
}

struct Pipeline<'p, 'a, Done> {
    source: &'p dyn Source,
    watch: &'p (dyn Fn(&Batch) -> Result<()> + Sync),
    output: &'p str,
    state: Mutex<SharedState<'a, Done>>,
}

type Locked<'s, 'a, Done> = MutexGuard<'s, SharedState<'a, Done>>;

impl<'a, Done: Send> Pipeline<'_, 'a, Done> {
    fn lock(&self) -> Locked<'_, 'a, Done> {
        self.state.lock().expect("no worker panics under the lock")
    }

    fn work<'s>(&'s self, scope: &Scope<'s>) {
        let (mut state, thread) = (self.lock(), rayon::current_thread_index().unwrap_or(0));
        // If a worker further up this thread's stack has yielded, that one takes the step, so the stack stays low.
        if state.has_yielded[thread] {
            state.workers -= 1;
            return;
        }
        loop {
            while let Some(step) = state.next_step() {
                state = match step {
                    Step::Replay(pipe, turn) => self.replay(pipe, turn, state, scope),
                    Step::Watch(pipe) => self.watch(pipe, state, scope),
                    Step::Plan(pipe) => self.plan(pipe, state, scope),
                    Step::Append(pipe) => self.append(pipe, state, scope),
                };
            }
            (state.workers, state.has_yielded[thread]) = (state.workers - 1, true);
            drop(state);
            let found_job = rayon::yield_now() == Some(rayon::Yield::Executed);
            state = self.lock();
            state.has_yielded[thread] = false;
            if !found_job {
                return;
            }
            state.workers += 1;
        }
    }

    /// Runs `work` without the lock. Another worker starts if that leaves a step for it.
    fn unlocked<'s, T>(
        &'s self,
        mut state: Locked<'s, 'a, Done>,
        scope: &Scope<'s>,
        work: impl FnOnce() -> T,
    ) -> (Locked<'s, 'a, Done>, T) {
        let spawns = state.workers < state.schedule.threads && state.next_step().is_some();
        state.workers += usize::from(spawns);
        drop(state);
        if spawns {
            scope.spawn(|scope| self.work(scope));
        }
        let outcome = work();
        (self.lock(), outcome)
    }

    fn replay<'s>(
        &'s self,
        pipe: usize,
        turn: usize,
        mut state: Locked<'s, 'a, Done>,
        scope: &Scope<'s>,
    ) -> Locked<'s, 'a, Done> {
        state.schedule.under_way += 1;
        let process = &mut state.schedule.pipes[pipe].active[turn];
        let (id, replay) =
            (process.id, std::mem::replace(&mut process.replay, ReplayState::Running));
        let ReplayState::Idle(timeline) = replay else { unreachable!("the process is idle") };
        let (mut state, outcome) = self.unlocked(state, scope, || {
            let mut timeline = timeline.map_or_else(|| self.source.replay(id, Window::ALL), Ok)?;
            Ok(match timeline.next().transpose()? {
                Some(batch) => (ReplayState::Idle(Some(timeline)), Some(batch)),
                None => (ReplayState::Ended, None),
            })
        });
        if let Some((replay, batch)) = state.check(outcome) {
            // The turns have moved on meanwhile.
            let process = state.schedule.pipes[pipe].active.iter_mut().find(|it| it.id == id);
            let process = process.expect("a process stays active until it has ended");
            process.replay = replay;
            process.ready.push_back(batch);
        }
        state
    }

    fn watch<'s>(
        &'s self,
        pipe: usize,
        mut state: Locked<'s, 'a, Done>,
        scope: &Scope<'s>,
    ) -> Locked<'s, 'a, Done> {
        let Some((number, batch)) = state.schedule.take_turn(pipe) else { return state };
        let (mut state, outcome) = self.unlocked(state, scope, || (self.watch)(&batch));
        state.check(outcome);
        state.schedule.pipes[pipe].put_back(number, Queued::Watched(batch));
        state
    }

    fn plan<'s>(
        &'s self,
        index: usize,
        mut state: Locked<'s, 'a, Done>,
        scope: &Scope<'s>,
    ) -> Locked<'s, 'a, Done> {
        let pipe = &mut state.schedule.pipes[index];
        let mut plan = pipe.plan.take().expect("no other worker is planning");
        let (number, batch) = pipe.take_watched();
        let (mut state, job) = self.unlocked(state, scope, || plan(batch));
        state.schedule.pipes[index].plan = Some(plan);
        let (mut state, done) = self.unlocked(state, scope, job);
        state.schedule.pipes[index].put_back(number, Queued::Done(done));
        state
    }

    fn append<'s>(
        &'s self,
        index: usize,
        mut state: Locked<'s, 'a, Done>,
        scope: &Scope<'s>,
    ) -> Locked<'s, 'a, Done> {
        let pipe = &mut state.schedule.pipes[index];
        let mut append = pipe.append.take().expect("no other worker is appending");
        let done = pipe.take_done();
        let (mut state, outcome) = self.unlocked(state, scope, || append(done));
        state.schedule.pipes[index].append = Some(append);
        state.schedule.under_way -= 1;
        state.check(outcome.with_context(|| format!("cannot write {}", self.output)));
        state
    }
}
