//! Removes the messages that have only one end in an output.
//!
//! A message's two ends are in different processes, so no filter on one process can tell whether the
//! other end is kept. A first replay of the filtered source finds that out.
//!
//! This matters most for OTF2, whose readers pair the sends and receives of a channel by their order.
//! One missing send would make them draw every later message of that channel wrongly.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use foldhash::HashSet;

use crate::filter::map_batches;
use crate::model::{Detail, Message, MessageId, MpiAction, ProcessId};
use crate::pipeline::{Steps, read_all};
use crate::source::{ProcessHeader, Source, Timeline, Window};

/// The most messages that may wait for their other end at once. They then take about 150 MB.
pub const MAX_UNPAIRED: usize = 14_000_000;

/// A source in which every message has both its ends.
pub struct PairedMessages<'a> {
    source: &'a dyn Source,
    /// The messages that have one end in `source`. `None` if there were too many to remember.
    unpaired: Option<Arc<HashSet<MessageId>>>,
}

impl<'a> PairedMessages<'a> {
    /// Replays `source` once. Messages to and from `other_ranks` are always kept, because another task
    /// writes those ranks' ends.
    pub fn new(source: &'a dyn Source, other_ranks: &HashSet<u32>) -> Result<Self> {
        let is_local = |message: &Message| match message.world_peer {
            Some(rank) => !other_ranks.contains(&rank),
            None => other_ranks.is_empty(),
        };
        let unpaired = Mutex::new(Some(HashSet::default()));
        read_all(source, "pairing messages", || {
            Steps::in_order(|batch| {
                let per_track = batch.per_track.iter();
                let actions = per_track.flat_map(|events| MpiAction::all_in(&events.details));
                let ends = actions.filter_map(|action| action.message().filter(is_local)?.id);
                let ends: Vec<_> = ends.collect();
                let mut unpaired = unpaired.lock().expect("no reader panicked");
                for id in ends {
                    if let Some(ids) = &mut *unpaired
                        && !ids.remove(&id)
                    {
                        ids.insert(id);
                        unpaired.take_if(|ids| ids.len() > MAX_UNPAIRED);
                    }
                }
            })
        })?;
        let unpaired = unpaired.into_inner().expect("no reader panicked");
        Ok(Self { source, unpaired: unpaired.map(Arc::new) })
    }

    /// Whether more than [`MAX_UNPAIRED`] messages were waiting at once, so that none is removed.
    pub fn exceeded_limit(&self) -> bool {
        self.unpaired.is_none()
    }
}

impl Source for PairedMessages<'_> {
    fn processes(&self) -> Vec<ProcessHeader> {
        self.source.processes()
    }

    fn replay(&self, process: ProcessId, _: Window) -> Result<Timeline> {
        // The pairs hold for the timeline that was read, so no window is passed down.
        let timeline = self.source.replay(process, Window::ALL)?;
        let Some(unpaired) = self.unpaired.clone() else { return Ok(timeline) };
        let is_kept = move |action: &MpiAction| {
            let is_paired = |id| !unpaired.contains(&id);
            action.message().is_none_or(|message| message.id.is_some_and(is_paired))
        };
        Ok(map_batches(timeline, move |mut batch| {
            for events in &mut batch.per_track {
                if events.details.iter().any(|detail| matches!(detail, Detail::Envelope { .. })) {
                    let mut kept = MpiAction::kept_details(&events.details, &is_kept).into_iter();
                    events.retain_details(|_| kept.next() == Some(true));
                }
            }
            batch
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{CommunicatorId, Phase, Role, ThreadRole};
    use crate::select::Selection;
    use crate::synthetic::{Script, Synthetic, read_process};

    /// Rank 0 sends message `n` at `100 * n`. Rank 1 waits for it from then until 50 ns later.
    fn ping(messages: u64) -> Synthetic {
        let script = |rank: u32| {
            let mut script = Script::default();
            script.rank = Some(rank);
            script.communicators.push(Default::default());
            let thread = script.thread(ThreadRole::Program, &[]);
            for n in 0..messages {
                let message = Message {
                    communicator: CommunicatorId(0),
                    peer: 1 - rank,
                    world_peer: Some(1 - rank),
                    tag: 0,
                    bytes: 8,
                    request: None,
                    id: Some(MessageId(n)),
                };
                let (at, mut details) = (100 * n, Vec::new());
                if rank == 0 {
                    MpiAction::Send(message).push_to(&mut details);
                    script.span(thread, (at, at + 10 * n), Role::MpiSend, "send", &details);
                } else {
                    MpiAction::Receive(message).push_to(&mut details);
                    let call = script.name(Role::MpiReceive, "recv");
                    let arrival = script.name(Role::MpiMessage, "message for recv");
                    script.event(thread, at, Phase::Begin, call, &[]);
                    script.event(thread, at + 50, Phase::Instant, arrival, &details);
                    script.event(thread, at + 50, Phase::End, call, &[]);
                }
            }
            script
        };
        Synthetic(vec![script(0), script(1)], 3)
    }

    /// The ids of the messages that each chosen process keeps.
    fn kept(options: &str, other_ranks: &[u32]) -> Vec<Vec<u64>> {
        let source = ping(5);
        let selected = Selection::parse(options).unwrap().apply(&source).unwrap();
        let paired = PairedMessages::new(&selected, &other_ranks.iter().copied().collect());
        let paired = paired.unwrap();
        let ids = |header: &ProcessHeader| {
            let items = read_process(&paired, header.id);
            let actions = items.iter().flat_map(|item| MpiAction::all_in(&item.details));
            actions.map(|action| action.message().unwrap().id.unwrap().0).collect()
        };
        paired.processes().iter().map(ids).collect()
    }

    #[test]
    fn a_message_stays_only_if_both_its_ends_are_selected() {
        for (options, expected) in [
            ("", &[0, 1, 2, 3, 4][..]),
            ("--categories mpi", &[0, 1, 2, 3, 4]),
            ("--from 105ns --to 320ns", &[2]),
            ("--min-duration 30ns", &[3, 4]),
            ("--match recv", &[]),
        ] {
            assert_eq!(kept(options, &[]), [expected; 2], "{options}");
        }
        assert_eq!(kept("--ranks 0", &[]), [[0; 0]]);
    }

    #[test]
    fn a_message_to_another_task_stays() {
        assert_eq!(kept("--ranks 0", &[1]), [[0, 1, 2, 3, 4]]);
    }
}
