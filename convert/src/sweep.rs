//! Reads every process of a source once, several at a time, for the sake of a summary.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use otrace_viewer_export::timeline::Batch;
use rayon::prelude::*;

use crate::source::{Source, Window};

/// However many jobs there are, this many processes keep well within the usual limit on open files.
const MOST_AT_ONCE: usize = 64;

/// Work that is over sooner than this shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(500);

/// Feeds each process's batches, in order, to a reader of its own that `start` makes. Processes finish
/// in any order. `doing` labels the progress bar.
pub(crate) fn sweep<Reader: FnMut(&Batch) + Send>(
    source: &dyn Source,
    doing: &'static str,
    start: impl Fn() -> Reader + Sync,
) -> Result<()> {
    let outlines = source.outlines();
    let total = outlines.iter().map(|outline| outline.bytes).sum();
    let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::stderr())
        .with_style(ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3}% {eta:>4}")?)
        .with_prefix(doing)
        .with_finish(ProgressFinish::AndClear);
    let (began, next, failed) = (Instant::now(), AtomicUsize::new(0), AtomicBool::new(false));
    let behind = AtomicU64::new(0);

    // One task a process would let a thread that waits inside a replay start another, without limit.
    let workers = rayon::current_num_threads().min(MOST_AT_ONCE);
    let work = || {
        while let Some(outline) = outlines.get(next.fetch_add(1, Ordering::Relaxed)) {
            let (mut reader, mut shown) = (start(), 0);
            let mut timeline = source.replay(outline.id, Window::ALL)?;
            let mut ahead = timeline.next();
            while let Some(batch) = ahead {
                if failed.load(Ordering::Relaxed) {
                    return Ok(());
                }
                let batch = batch?;
                ((), ahead) = rayon::join(|| reader(&batch), || timeline.next());
                let done = (outline.bytes as f64 * progress(&batch)) as u64;
                let step = done.saturating_sub(shown);
                shown += step;
                let position = behind.fetch_add(step, Ordering::Relaxed) + step;
                if began.elapsed() > PATIENCE {
                    bar.set_position(position);
                }
            }
        }
        Ok(())
    };
    (0..workers)
        .into_par_iter()
        .with_max_len(1)
        .try_for_each(|_| work().inspect_err(|_| failed.store(true, Ordering::Relaxed)))
}

/// How much of its process lies behind a batch, from 0 to 1.
fn progress(Batch { process, strands, last }: &Batch) -> f64 {
    let reached = strands.iter().filter_map(|strand| strand.events.last()).map(|e| e.time).max();
    let behind = reached.map_or(0, |time| time.since(process.start)) as f64;
    if *last { 1.0 } else { (behind / process.end.since(process.start).max(1) as f64).min(1.0) }
}
