//! Passes every batch of a run to a writer or to readers, on all cores and in a fixed order.
//!
//! ```text
//! replay ─┐                ┌─ job ─┐
//! replay ─┼─ in turn: plan ┼─ job ─┼─ in order: append
//! replay ─┘                └─ job ─┘
//! ```
//!
//! That is one *pipe*. A few processes are active in it, and give one batch each in turn. When one ends, the next
//! takes its turn. So the order depends on the input alone, and only the active processes have a file open.
//! Writing has one pipe. Reading has a pipe for each thread, with one process at a time in each.

mod schedule;
mod spares;
mod workers;

use std::io;

use anyhow::{Context, Result};

use self::schedule::Schedule;
pub use self::spares::Spares;
use crate::model::Batch;
use crate::progress::Progress;
use crate::source::Source;

/// How many processes [`write_all`] replays at once. This decides the order of the output, so it must
/// not depend on the number of cores.
const WRITTEN_AT_ONCE: usize = 16;

/// The most processes to read at once, which stays well within the usual limit on open files.
pub const MAX_OPEN_PROCESSES: usize = 64;

/// The costly part of the work on one batch. Jobs run on any thread, in any order.
pub type BatchJob<Done> = Box<dyn FnOnce() -> Done + Send>;

type PlanStep<'a, Done> = Box<dyn FnMut(Batch) -> BatchJob<Done> + Send + 'a>;
type AppendStep<'a, Done> = Box<dyn FnMut(Done) -> io::Result<()> + Send + 'a>;

/// The two serial steps of a pipe, which run side by side.
///
/// Both see the batches in the same order, which keeps each process's own.
pub struct Steps<'a, Done> {
    /// Does the work that depends on earlier batches, and returns the rest. It should hardly touch each event.
    pub plan: PlanStep<'a, Done>,
    /// Takes what a job made.
    pub append: AppendStep<'a, Done>,
}

impl<'a, Done> Steps<'a, Done> {
    /// The steps `plan` and `append`.
    pub fn new(
        plan: impl FnMut(Batch) -> BatchJob<Done> + Send + 'a,
        append: impl FnMut(Done) -> io::Result<()> + Send + 'a,
    ) -> Self {
        Self { plan: Box::new(plan), append: Box::new(append) }
    }

    /// Takes one batch through both steps and its job, on this thread.
    pub fn pass(&mut self, batch: Batch) -> io::Result<()> {
        (self.append)((self.plan)(batch)())
    }
}

impl<'a> Steps<'a, Batch> {
    /// Steps that only hand each batch to `read`.
    pub fn in_order(mut read: impl FnMut(&Batch) + Send + 'a) -> Self {
        let append = move |batch| {
            read(&batch);
            Ok(())
        };
        Self::new(|batch| Box::new(|| batch), append)
    }
}

/// An output format.
pub trait Writer {
    /// An encoded batch.
    type Encoded: Send;

    /// What it does with each batch. Batches of several processes are interleaved.
    fn steps(&mut self) -> Steps<'_, Self::Encoded>;

    /// Completes the output.
    fn finish(self) -> io::Result<()>;
}

/// Writes all of `source` to `writer`, on rayon's current pool. `watch` sees every batch first, in any order.
///
/// `output` names the writer's file in errors.
pub fn write_all(
    source: &dyn Source,
    mut writer: impl Writer,
    output: &str,
    watch: &(dyn Fn(&Batch) -> Result<()> + Sync),
) -> Result<()> {
    workers::run(source, Schedule::new(source, [writer.steps()], WRITTEN_AT_ONCE), watch, output)?;
    writer.finish().with_context(|| format!("cannot write {output}"))
}

/// Reads the processes side by side, through steps that `new_steps` makes. Each of those gets whole processes, one
/// after another, and which it gets depends on timing. `label` labels the progress bar.
pub fn read_all<'a, Done: Send>(
    source: &dyn Source,
    label: &'static str,
    new_steps: impl FnMut() -> Steps<'a, Done>,
) -> Result<()> {
    let processes = source.processes();
    let progress = Progress::new(label, &processes);
    let pipes = rayon::current_num_threads().min(MAX_OPEN_PROCESSES).min(processes.len());
    let schedule = Schedule::new(source, std::iter::repeat_with(new_steps).take(pipes), 1);
    let watch = |batch: &Batch| {
        progress.reach(batch);
        Ok(())
    };
    workers::run(source, schedule, &watch, label)
}
