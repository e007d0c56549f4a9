//! A long run in few enough spans for a viewer.
//!
//! A first replay makes a histogram of the spans, which gives the finest plan that fits. Later replays
//! keep the spans that reach the plan's length, merge the rest, and thin instants and counters. Users
//! see a merged span under the name `folded`.

mod histogram;
mod merge;
mod plan;
#[cfg(test)]
mod tests;
mod thin;

use std::sync::{Arc, Mutex};

use anyhow::Result;
use otrace_text::terminal;

use crate::dense::entry;
use crate::filter::{OpenArrows, ProcessCopy, map_batches};
use crate::model::{Batch, ProcessId, TrackEvents, TrackId};
use crate::pipeline::{Steps, read_all};
use crate::source::{ProcessHeader, Source, Timeline, Window};
use histogram::{SpanCounter, SpanHistogram};
use merge::{OverviewNames, TrackMerger};
use plan::{Plan, Thinning};

/// A source with at most a given number of spans and instants, and as many counter samples.
pub struct Overview<'a> {
    source: &'a dyn Source,
    /// The number of spans and instants in `source`.
    found: u64,
    /// `None` if the source fits as it is.
    plan: Option<Plan>,
}

impl<'a> Overview<'a> {
    /// Replays `source` once to see what fits. Fails if it has more tracks with spans than `max_spans`.
    pub fn new(source: &'a dyn Source, max_spans: u64) -> Result<Self> {
        let total = Mutex::new(SpanHistogram::default());
        read_all(source, "measuring", || {
            let (mut counter, total) = (SpanCounter::default(), &total);
            Steps::in_order(move |batch| {
                counter.read(batch);
                if batch.last {
                    let SpanCounter { histogram, .. } = std::mem::take(&mut counter);
                    total.lock().expect("no reader panicked").add(&histogram);
                }
            })
        })?;
        let histogram = total.into_inner().expect("no reader panicked");
        Ok(Self { source, found: histogram.slices(), plan: histogram.plan(max_spans)? })
    }

    /// Whether it leaves anything out.
    pub fn is_reduced(&self) -> bool {
        self.plan.is_some()
    }

    /// What was merged or left out, as a line for the user. `None` if the source fits as it is.
    pub fn summary(&self) -> Option<String> {
        let Plan { min_length, instants, samples, .. } = self.plan?;
        let mut changes = Vec::new();
        if min_length > 0 {
            changes.push(format!("those under {} are folded", terminal::duration(min_length)));
        }
        for (what, thinning) in [("instants", instants), ("counters", samples)] {
            match thinning {
                Thinning::KeepAll => {}
                Thinning::PerCell(_) => changes.push(format!("{what} are thinned")),
                Thinning::DropAll => changes.push(format!("{what} are left out")),
            }
        }
        Some(format!(
            "an overview of {}: {}; --from and --to show a stretch in full",
            terminal::counted(self.found, "span", "spans"),
            changes.join(", "),
        ))
    }
}

impl Source for Overview<'_> {
    fn processes(&self) -> Vec<ProcessHeader> {
        self.source.processes()
    }

    fn replay(&self, process: ProcessId, window: Window) -> Result<Timeline> {
        let Some(plan) = self.plan else { return self.source.replay(process, window) };
        let (mut mergers, mut names, mut arrows) = (Vec::new(), None, OpenArrows::default());
        // The plan holds for the timeline that was counted, so no window is passed down.
        Ok(map_batches(self.source.replay(process, Window::ALL)?, move |batch| {
            let process = &batch.process;
            let names = names.get_or_insert_with(|| {
                OverviewNames::new(ProcessCopy::new(process, process.start, process.end))
            });
            let mut per_track: Vec<TrackEvents> = Vec::new();
            for track_events in &batch.per_track {
                let merger: &mut TrackMerger = entry(&mut mergers, track_events.track.0);
                let mut out = TrackEvents::new(track_events.track);
                merger.read(track_events, process, &plan, names, &mut out);
                if batch.last {
                    merger.finish(names, &mut out);
                }
                per_track.push(out);
            }
            if batch.last {
                // Finishing a second time adds nothing, so no track gets two entries.
                for (merger, track) in mergers.iter_mut().zip(0..) {
                    let mut out = TrackEvents::new(TrackId(track));
                    merger.finish(names, &mut out);
                    per_track.push(out);
                }
            }
            per_track.retain(|track_events| !track_events.events.is_empty());
            per_track.iter().for_each(|track_events| names.copy.copy_referenced(track_events));
            arrows.drop_ends_without_starts(&mut per_track);
            Batch { process: Arc::clone(&names.copy.process), per_track, last: batch.last }
        }))
    }
}
