//! Copying the engine for a slice that is replayed out of turn, and taking the copy's state back.
//!
//! A copy shares the process's tables and cannot add to them, since ids are given in order. Where it would have
//! to, it goes on with a made-up id and notes that it [has guessed](Engine::has_guessed).
//!
//! The functions here name every field, so that a new one cannot be forgotten. A field that the records of a
//! [copied model](crate::models::CopiedModels) read or change must be compared and taken back.

use otrace_timeline::Batch;

use super::state::Engine;
use super::thread::RingThread;

impl Engine {
    /// A copy with no events, whose counts of losses start at 0.
    pub fn speculative_copy(&self) -> Self {
        Self {
            summary: self.summary.clone(),
            extent: self.extent.clone(),
            names: self.names.speculative_copy(),
            output: self.output.speculative_copy(),
            threads: self.threads.clone(),
            pauses: self.pauses.clone(),
            hidden: self.hidden,
            shown_since: self.shown_since,
            too_deep: 0,
            unwound: 0,
            unsettled: self.unsettled.clone(),
            timing: self.timing,
            numbers: self.numbers.clone(),
            // A copy that needs this makes up a track, and so is not used.
            known: Default::default(),
        }
    }

    /// Whether this copy has made up an id, so that its events are wrong.
    pub fn has_guessed(&self) -> bool {
        self.names.has_guessed() || self.output.has_guessed()
    }

    /// Whether both would make the same events of the same records.
    pub fn has_state_of(&self, other: &Self) -> bool {
        let Self {
            threads,
            pauses,
            hidden,
            shown_since,
            unsettled,
            // Tables only grow. The tracks' times are checked when the batches are known.
            names: _,
            output: _,
            known: _,
            // These are only added to.
            too_deep: _,
            unwound: _,
            // These never change.
            summary: _,
            extent: _,
            timing: _,
            numbers: _,
        } = self;
        super::by_ring::are_equal::<RingThread>(threads, &other.threads)
            && (pauses, hidden, shown_since) == (&other.pauses, &other.hidden, &other.shown_since)
            && *unsettled == other.unsettled
            && self.output.details.as_slice() == other.output.details.as_slice()
    }

    /// Moves on to the state of a copy that started in this one's and has made `batches`.
    pub fn take_state_of(&mut self, copy: Self, batches: &[Batch]) {
        let Self {
            threads,
            pauses,
            hidden,
            shown_since,
            unsettled,
            output,
            too_deep,
            unwound,
            known: _,
            names: _,
            summary: _,
            extent: _,
            timing: _,
            numbers: _,
        } = copy;
        (self.threads, self.pauses, self.unsettled) = (threads, pauses, unsettled);
        (self.hidden, self.shown_since) = (hidden, shown_since);
        self.too_deep += too_deep;
        self.unwound += unwound;
        self.output.details.clear();
        self.output.details.extend(output.details.as_slice().iter().copied());
        self.output.follow(batches);
    }
}
