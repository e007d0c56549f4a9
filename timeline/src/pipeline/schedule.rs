//! Where each batch is in the pipeline, and which step is the most urgent.

use std::collections::VecDeque;

use super::{AppendStep, PlanStep, Steps};
use crate::model::{Batch, ProcessId};
use crate::source::{Source, Timeline};

/// How many batches may be under way for each thread. More would only push each other out of the cache.
const BATCHES_PER_THREAD: usize = 3;

pub(super) struct ActiveProcess {
    pub id: ProcessId,
    pub replay: ReplayState,
    /// The batches that have been replayed and await their turn. `None` follows the last.
    pub ready: VecDeque<Option<Batch>>,
}

pub(super) enum ReplayState {
    /// A worker may continue the replay, or start it.
    Idle(Option<Timeline>),
    Running,
    Ended,
}

impl ActiveProcess {
    fn new(id: ProcessId) -> Self {
        Self { id, replay: ReplayState::Idle(None), ready: VecDeque::new() }
    }
}

pub(super) struct Pipe<'a, Done> {
    /// In the order of their turns.
    pub active: VecDeque<ActiveProcess>,
    /// Each is absent while a worker has it.
    pub plan: Option<PlanStep<'a, Done>>,
    pub append: Option<AppendStep<'a, Done>>,
    /// The batches that have had their turn and are not yet appended.
    queue: VecDeque<Queued<Done>>,
    /// How many batches have been taken to be planned, and to be appended.
    planned: usize,
    appended: usize,
}

pub(super) enum Queued<Done> {
    /// A worker has it.
    Taken,
    Watched(Batch),
    Done(Done),
}

impl<Done> Pipe<'_, Done> {
    fn can_watch(&self) -> bool {
        self.active.front().is_some_and(|process| !process.ready.is_empty())
    }

    fn can_plan(&self) -> bool {
        let next = self.queue.get(self.planned - self.appended);
        self.plan.is_some() && matches!(next, Some(Queued::Watched(_)))
    }

    fn can_append(&self) -> bool {
        self.append.is_some() && matches!(self.queue.front(), Some(Queued::Done(_)))
    }

    /// Takes the next batch to be planned, after its number.
    pub fn take_watched(&mut self) -> (usize, Batch) {
        let (number, next) = (self.planned, &mut self.queue[self.planned - self.appended]);
        let Queued::Watched(batch) = std::mem::replace(next, Queued::Taken) else {
            unreachable!("it can plan")
        };
        self.planned += 1;
        (number, batch)
    }

    pub fn take_done(&mut self) -> Done {
        let Some(Queued::Done(done)) = self.queue.pop_front() else {
            unreachable!("it can append")
        };
        self.appended += 1;
        done
    }

    pub fn put_back(&mut self, number: usize, batch: Queued<Done>) {
        self.queue[number - self.appended] = batch;
    }
}

/// A step, after the index of its pipe.
#[derive(Clone, Copy)]
pub(super) enum Step {
    /// Replay one batch of the active process at this index.
    Replay(usize, usize),
    /// Show the next batch to the watcher. Several workers can do that at once.
    Watch(usize),
    /// Plan a batch and do its job. The worker that has watched it nearly always does, and finds it in its cache.
    Plan(usize),
    Append(usize),
}

pub(super) struct Schedule<'a, Done> {
    pub threads: usize,
    waiting: VecDeque<ProcessId>,
    pub pipes: Vec<Pipe<'a, Done>>,
    /// How many batches are between the start of their replay and the end of their appending.
    pub under_way: usize,
}

impl<'a, Done> Schedule<'a, Done> {
    /// A pipe for each of `steps`, in which `at_once` processes are active.
    pub fn new(
        source: &dyn Source,
        steps: impl IntoIterator<Item = Steps<'a, Done>>,
        at_once: usize,
    ) -> Self {
        let mut waiting: VecDeque<_> = source.processes().iter().map(|header| header.id).collect();
        let pipe = |Steps { plan, append }| Pipe {
            active: waiting.drain(..at_once.min(waiting.len())).map(ActiveProcess::new).collect(),
            plan: Some(plan),
            append: Some(append),
            queue: VecDeque::new(),
            planned: 0,
            appended: 0,
        };
        let pipes = steps.into_iter().map(pipe).collect();
        Self { threads: rayon::current_num_threads(), waiting, pipes, under_way: 0 }
    }

    /// Appending and planning come first, since they are serial. A replay is too, so it comes next if threads
    /// would otherwise run out of batches.
    pub fn next_step(&self) -> Option<Step> {
        if let Some(pipe) = self.pipes.iter().position(Pipe::can_append) {
            return Some(Step::Append(pipe));
        }
        if let Some(pipe) = self.pipes.iter().position(Pipe::can_plan) {
            return Some(Step::Plan(pipe));
        }
        let watch = || self.pipes.iter().position(Pipe::can_watch).map(Step::Watch);
        let active: usize = self.pipes.iter().map(|pipe| pipe.active.len()).sum();
        match active < self.threads {
            true => self.next_replay().or_else(watch),
            false => watch().or_else(|| self.next_replay()),
        }
    }

    /// The earliest turn comes first, so that later turns cannot use up the limit on batches.
    fn next_replay(&self) -> Option<Step> {
        if self.under_way >= BATCHES_PER_THREAD * self.threads {
            return None;
        }
        let idle = self.pipes.iter().enumerate().flat_map(|(index, pipe)| {
            let active = pipe.active.iter().enumerate();
            let idle = active.filter(|(_, process)| matches!(process.replay, ReplayState::Idle(_)));
            idle.map(move |(turn, it)| {
                (it.ready.len() + pipe.queue.len(), Step::Replay(index, turn))
            })
        });
        idle.min_by_key(|(ahead, _)| *ahead).map(|(_, step)| step)
    }

    /// Takes the batch whose turn it is, after its number, or finds that its process has ended and activates the next.
    pub fn take_turn(&mut self, pipe: usize) -> Option<(usize, Batch)> {
        let Pipe { active, queue, appended, .. } = &mut self.pipes[pipe];
        let mut process = active.pop_front()?;
        let Some(batch) = process.ready.pop_front()? else {
            self.under_way -= 1;
            active.extend(self.waiting.pop_front().map(ActiveProcess::new));
            return None;
        };
        active.push_back(process);
        queue.push_back(Queued::Taken);
        Some((*appended + queue.len() - 1, batch))
    }

    pub fn is_finished(&self) -> bool {
        self.pipes.iter().all(|pipe| pipe.active.is_empty() && pipe.queue.is_empty())
    }
}
