//! Where each batch is in the pipeline, and which step is the most urgent.

use std::collections::VecDeque;

use super::{Append, Plan, Steps};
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

pub(super) struct Lane<'a, Done> {
    /// In the order of their turns.
    pub active: VecDeque<ActiveProcess>,
    /// Each is absent while a worker has it.
    pub plan: Option<Plan<'a, Done>>,
    pub append: Option<Append<'a, Done>>,
    /// An entry for each batch that is planned and not yet appended.
    pub done: VecDeque<Option<Done>>,
    pub appended: usize,
}

impl<Done> Lane<'_, Done> {
    fn can_plan(&self) -> bool {
        self.plan.is_some() && self.active.front().is_some_and(|process| !process.ready.is_empty())
    }

    fn can_append(&self) -> bool {
        self.append.is_some() && self.done.front().is_some_and(Option::is_some)
    }
}

/// A step, after the index of its lane.
#[derive(Clone, Copy)]
pub(super) enum Step {
    /// Replay one batch of the active process at this index.
    Replay(usize, usize),
    /// Plan a batch and do its job, which finds it in the cache.
    Plan(usize),
    Append(usize),
}

pub(super) struct Schedule<'a, Done> {
    pub threads: usize,
    waiting: VecDeque<ProcessId>,
    pub lanes: Vec<Lane<'a, Done>>,
    /// How many batches are between the start of their replay and the end of their appending.
    pub under_way: usize,
}

impl<'a, Done> Schedule<'a, Done> {
    /// A lane for each of `steps`, in which `at_once` processes are active.
    pub fn new(
        source: &dyn Source,
        steps: impl IntoIterator<Item = Steps<'a, Done>>,
        at_once: usize,
    ) -> Self {
        let mut waiting: VecDeque<_> = source.processes().iter().map(|header| header.id).collect();
        let lane = |Steps { plan, append }| Lane {
            active: waiting.drain(..at_once.min(waiting.len())).map(ActiveProcess::new).collect(),
            plan: Some(plan),
            append: Some(append),
            done: VecDeque::new(),
            appended: 0,
        };
        let lanes = steps.into_iter().map(lane).collect();
        Self { threads: rayon::current_num_threads(), waiting, lanes, under_way: 0 }
    }

    /// Appending comes first, since it makes room. A replay is serial too, so it comes next if threads would
    /// otherwise run out of batches.
    pub fn next_step(&self) -> Option<Step> {
        if let Some(lane) = self.lanes.iter().position(Lane::can_append) {
            return Some(Step::Append(lane));
        }
        let plan = || self.lanes.iter().position(Lane::can_plan).map(Step::Plan);
        let active: usize = self.lanes.iter().map(|lane| lane.active.len()).sum();
        match active < self.threads {
            true => self.next_replay().or_else(plan),
            false => plan().or_else(|| self.next_replay()),
        }
    }

    /// The earliest turn comes first, so that later turns cannot use up the limit on batches.
    fn next_replay(&self) -> Option<Step> {
        if self.under_way >= BATCHES_PER_THREAD * self.threads {
            return None;
        }
        let idle = self.lanes.iter().enumerate().flat_map(|(index, lane)| {
            let active = lane.active.iter().enumerate();
            let idle = active.filter(|(_, process)| matches!(process.replay, ReplayState::Idle(_)));
            idle.map(move |(turn, it)| {
                (it.ready.len() + lane.done.len(), Step::Replay(index, turn))
            })
        });
        idle.min_by_key(|(ahead, _)| *ahead).map(|(_, step)| step)
    }

    /// Takes the batch whose turn it is, or finds that its process has ended and activates the next.
    pub fn take_turn(&mut self, lane: usize) -> Option<Batch> {
        let active = &mut self.lanes[lane].active;
        let mut process = active.pop_front()?;
        let batch = process.ready.pop_front()?;
        if batch.is_some() {
            active.push_back(process);
        } else {
            self.under_way -= 1;
            active.extend(self.waiting.pop_front().map(ActiveProcess::new));
        }
        batch
    }

    pub fn is_finished(&self) -> bool {
        self.lanes.iter().all(|lane| lane.active.is_empty() && lane.done.is_empty())
    }
}
