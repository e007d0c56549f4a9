//! Replays slices before their turn, on other threads, from a prediction of the state at their start.
//!
//! ```text
//! in parallel:  reduce a slice to its skeleton, the few records that leave a mark on the state
//! in order:     replay the skeletons, which predicts each slice's starting state
//! in parallel:  replay a whole slice from its predicted state
//! in order:     commit it, if the prediction equals the true state; or else replay it again
//! ```
//!
//! Only the comparison has to be right. A poor skeleton costs time, and cannot change the timeline. A slice is
//! also replayed in its turn if it needs what has no copy here: a model that is not one of the
//! [`CopiedModels`](crate::models::CopiedModels), a model's hook, or a new name or track.

mod backoff;
mod finished_tasks;
mod skeleton;
mod state;
mod window;

use std::io;
use std::sync::Arc;

use self::backoff::Backoff;
use self::skeleton::Hints;
pub(super) use self::state::Speculated;
use self::window::Window;
use super::interpreter::Interpreter;
use super::slices::{Slice, Slicer};

/// The most records in the slices that wait for their turn. Each takes up to 60 bytes.
const MAX_RECORDS_AHEAD: usize = 3 << 19;

/// How many slices are decoded before their turn, while none is speculated on.
const DECODED_AHEAD: usize = 3;

/// A process's slices, on which the thread pool works before their turn.
pub(super) struct Lookahead {
    slicer: Slicer,
    window: Arc<Window>,
    backoff: Backoff,
    /// Shared by the replays that share the thread pool, and by their run.
    token: Option<Arc<()>>,
}

impl Lookahead {
    pub fn new(slicer: Slicer) -> Self {
        Self { slicer, window: Arc::default(), backoff: Backoff::default(), token: None }
    }

    pub fn share_threads(&mut self, token: Arc<()>) {
        self.token = Some(token);
    }

    #[cfg(test)]
    pub fn insist(&mut self, records: usize) {
        (self.slicer.records, self.backoff.is_off) = (records, true);
    }

    #[cfg(test)]
    pub fn counts(&self) -> (u64, u64) {
        (self.window.taken(), self.backoff.successes)
    }

    /// The next slice, with its replay if that was made from the state that `truth` is in.
    pub fn next(
        &mut self,
        truth: &Interpreter,
    ) -> io::Result<Option<(Arc<Slice>, Option<Speculated>)>> {
        let replays = self.token.as_ref().map_or(1, |token| Arc::strong_count(token).max(2) - 1);
        let threads = rayon::current_num_threads() / replays;
        // A second thread has enough to do with decoding and writing, and speculating takes a tenth more work.
        let may_speculate = threads > 2
            && truth.late_start.is_none()
            && !truth.stopped
            && !truth.engine.names.is_empty();
        loop {
            let speculates = may_speculate && !self.backoff.is_resting();
            let wanted = match threads {
                _ if speculates => 2 * threads + 1,
                // What the first slice teaches, such as names, all the others need.
                2.. if self.window.taken() > 0 => DECODED_AHEAD,
                _ => 1,
            };
            let (slices, records) = self.window.size();
            if slices >= wanted || records > MAX_RECORDS_AHEAD {
                break;
            }
            let Some(slice) = self.slicer.next()? else { break };
            let is_usual = slice.until.is_some()
                && slice.live.is_empty()
                && slice.records < MAX_RECORDS_AHEAD / 4;
            self.backoff.count_slice();
            self.window.push(slice, (speculates && is_usual).then(|| Hints::of(truth)), wanted > 1);
        }
        let Some(turn) = self.window.take(truth) else { return Ok(None) };
        (0..turn.failures).for_each(|_| self.backoff.note(false));
        Ok(Some((turn.slice, turn.speculated)))
    }

    /// Notes whether the replay that [`next`](Self::next) returned could be committed.
    pub fn note_outcome(&mut self, is_committed: bool) {
        self.backoff.note(is_committed);
    }
}
