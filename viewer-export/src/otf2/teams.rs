//! Which threads made up each team.
//!
//! OTF2 names a team by a communicator that lists its threads, so executions of parallel regions by the
//! same threads share one. The timeline only says which execution each thread joined, and its number in the team.

use foldhash::HashMap;

use otrace_timeline::{Batch, Detail, TrackId};

/// The communicator of a thread that is in no team. Each location maps it to one of itself alone.
pub const ALONE: u32 = 0;

/// How many of a thread's latest teams are compared with one that is only partly seen.
const RECENT: usize = 8;

/// A team's threads by their numbers. One is missing until it is seen, or if it is not selected.
pub type Members = Vec<Option<TrackId>>;

/// The communicators of the executions that threads join in one batch. An entry holds from its execution on.
pub struct TeamsOfBatch(Vec<(u32, u32)>);

impl TeamsOfBatch {
    pub fn comm(&self, instance: u32) -> u32 {
        let later = self.0.partition_point(|&(first, _)| first <= instance);
        self.0[..later].last().map_or(ALONE, |&(_, comm)| comm)
    }
}

/// One process's teams.
#[derive(Default)]
pub struct Teams {
    /// The members of each communicator, from number 1 on. Two entries may turn out equal.
    members: Vec<Members>,
    /// The communicator of each team whose members are all known.
    whole: HashMap<Members, u32>,
    /// The entry of that map that was found last.
    latest_whole: (Members, u32),
    by_primary: HashMap<TrackId, Vec<u32>>,
    /// Executions that continue past a batch's end, which more threads may still join.
    awaited: HashMap<u32, u32>,
    /// Whether different teams of one size have been seen, as with nesting. Until then, any part of a
    /// team identifies it.
    teams_vary: bool,
    /// Whether any event refers to a thread by its number.
    pub has_tasks: bool,
}

impl Teams {
    pub fn members(&self, comm: u32) -> &Members {
        &self.members[comm as usize - 1]
    }

    pub fn assign(&mut self, batch: &Batch) -> TeamsOfBatch {
        let mut joins = Vec::new();
        let mut latest = Vec::new();
        for track_events in &batch.per_track {
            let earlier = joins.len();
            for detail in &track_events.details {
                match *detail {
                    Detail::Team(team) => joins.push((team, track_events.track)),
                    Detail::Task(_) => self.has_tasks = true,
                    _ => {}
                }
            }
            latest.extend(joins[earlier..].last().map(|(team, _)| team.instance));
        }
        latest.sort_unstable();
        joins.sort_by_key(|(team, _)| team.instance);

        let mut seen = Members::new();
        let executions = joins.chunk_by(|(a, _), (b, _)| a.instance == b.instance);
        let comms = executions.map(|joins| {
            // The region's own span comes first, with the requested size and not the actual one.
            let (team, _) = joins[joins.len() - 1];
            seen.clear();
            seen.resize(usize::from(team.size).max(1), None);
            seen[0] = Some(team.primary);
            for &(member, track) in joins.iter().filter(|(_, track)| *track != team.primary) {
                let index = usize::from(member.index);
                seen.resize(seen.len().max(index + 1), None);
                seen[index] = Some(track);
            }
            let may_continue = !batch.last && latest.binary_search(&team.instance).is_ok();
            (team.instance, self.comm(team.instance, team.primary, &seen, may_continue))
        });
        let mut comms = Vec::from_iter(comms);
        comms.dedup_by_key(|(_, comm)| *comm);
        TeamsOfBatch(comms)
    }

    fn comm(&mut self, instance: u32, primary: TrackId, seen: &Members, may_continue: bool) -> u32 {
        if let Some(&comm) = self.awaited.get(&instance) {
            if self.complete(comm, seen) {
                self.awaited.remove(&instance);
            }
            return comm;
        }
        if self.latest_whole.0 == *seen {
            return self.latest_whole.1;
        }
        if let Some(&comm) = self.whole.get(seen) {
            self.latest_whole.0.clone_from(seen);
            self.latest_whole.1 = comm;
            return comm;
        }
        if may_continue && self.teams_vary && seen.contains(&None) {
            self.members.push(seen.clone());
            self.awaited.insert(instance, self.members.len() as u32);
            return self.members.len() as u32;
        }
        let earlier = self.by_primary.entry(primary).or_default();
        let same_size = earlier.iter().rev().take(RECENT).copied();
        let mut same_size =
            same_size.filter(|&comm| self.members[comm as usize - 1].len() == seen.len());
        let has_candidate = same_size.clone().next().is_some();
        let agreed = same_size.find(|&comm| agree(&self.members[comm as usize - 1], seen));
        let comm = agreed.unwrap_or_else(|| {
            self.members.push(seen.clone());
            earlier.push(self.members.len() as u32);
            self.members.len() as u32
        });
        self.teams_vary |= self.by_primary.len() > 1 || has_candidate && agreed.is_none();
        if self.complete(comm, seen) {
            self.whole.entry(self.members(comm).clone()).or_insert(comm);
        }
        comm
    }

    /// Adds the threads in `seen` to a team, and returns whether all its members are now known.
    fn complete(&mut self, comm: u32, seen: &Members) -> bool {
        let members = &mut self.members[comm as usize - 1];
        let last = members.iter().rposition(Option::is_some).unwrap_or_default();
        members.resize(seen.len().max(last + 1), None);
        members.iter_mut().zip(seen).for_each(|(member, seen)| *member = member.or(*seen));
        !members.contains(&None)
    }
}

/// Whether both could be the same team.
fn agree(known: &Members, seen: &Members) -> bool {
    known.iter().zip(seen).all(|pair| match pair {
        (Some(known), Some(seen)) => known == seen,
        (None, seen @ Some(_)) => !known.contains(seen),
        (_, None) => true,
    })
}
