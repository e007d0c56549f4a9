//! The open spans of a track whose ends need more than a Leave.
//!
//! The end of a team, task, lock hold, transfer or collective repeats fields of its begin, which may be in
//! an earlier batch.

use super::teams::{ALONE, TeamsOfBatch};
use otrace_timeline::{
    Arg, Collective, DataUse, Detail, Event, MpiAction, Phase, Process, Role, Task, TrackEvents,
};

/// A task as OTF2 names it. Generation 0 is a thread's implicit task.
#[derive(Clone, Copy)]
pub struct TaskName {
    pub comm: u32,
    pub creator: u32,
    pub generation: u32,
}

/// What a span is besides a region.
#[derive(Clone, Copy)]
pub enum Construct {
    Fork { requested: u32 },
    Team { comm: u32 },
    Task(TaskName),
    Hold { lock: u32, order: u32 },
    Transfer { device: u32, to_device: bool, bytes: u64 },
    Collective(Collective),
}

#[derive(Clone, Copy)]
struct OpenConstruct {
    /// How many plain spans lie between this one and the construct around it.
    below: usize,
    construct: Construct,
    running: TaskName,
    team_size: u32,
}

#[derive(Clone)]
pub struct OpenConstructs {
    plain: usize,
    open_constructs: Vec<OpenConstruct>,
}

impl Default for OpenConstructs {
    /// Plain spans outside every construct need no exact count, so theirs starts too high to reach 0.
    fn default() -> Self {
        Self { plain: usize::MAX / 2, open_constructs: Vec::new() }
    }
}

impl OpenConstructs {
    /// The task that the thread is executing.
    pub fn running(&self) -> TaskName {
        let initial = TaskName { comm: ALONE, creator: 0, generation: 0 };
        self.open_constructs.last().map_or(initial, |innermost| innermost.running)
    }

    /// The name of an explicit task of the current team.
    pub fn name(&self, task: Task) -> TaskName {
        // A creator outside this team has no number in it. The serial alone identifies the task.
        let creator = if task.creator < self.team_size() { task.creator } else { 0 };
        TaskName { comm: self.running().comm, creator, generation: task.serial % u32::MAX + 1 }
    }

    fn team_size(&self) -> u32 {
        self.open_constructs.last().map_or(1, |innermost| innermost.team_size)
    }

    /// How many spans are open inside the innermost construct.
    #[inline]
    pub fn plain(&mut self) -> &mut usize {
        &mut self.plain
    }

    /// Notes a span's begin, and returns the construct that it is, if any.
    #[inline(always)]
    pub fn open(
        &mut self,
        event: &Event,
        details: &[Detail],
        process: &Process,
        teams: &TeamsOfBatch,
    ) -> Option<Construct> {
        self.plain += 1;
        let detail = details.iter().find(|detail| marks_construct(detail))?;
        let (mut running, mut team_size) = (self.running(), self.team_size());
        let role = || process.names[event.name].role;
        let construct = match *detail {
            Detail::Team(team) if role() == Role::ImplicitTask => {
                let comm = teams.comm(team.instance);
                running = TaskName { comm, creator: team.index.into(), generation: 0 };
                team_size = team.size.into();
                Construct::Team { comm }
            }
            Detail::Team(team) => Construct::Fork { requested: team.size.into() },
            Detail::Task(task) => {
                running = self.name(task);
                Construct::Task(running)
            }
            Detail::Lock { id, order } => Construct::Hold { lock: id, order },
            Detail::Collective { .. } => Construct::Collective(blocking_collective(details)?),
            _ => transfer(role(), details)?,
        };
        let below = std::mem::take(&mut self.plain) - 1;
        self.open_constructs.push(OpenConstruct { below, construct, running, team_size });
        Some(construct)
    }

    /// Notes a span's end, and returns the construct that it was, if any.
    #[inline(always)]
    pub fn close(&mut self) -> Option<Construct> {
        if self.plain > 0 {
            self.plain -= 1;
            return None;
        }
        let innermost = self.open_constructs.pop()?;
        self.plain = innermost.below;
        Some(innermost.construct)
    }

    /// Moves to the end of `track_events`. This is the writer's one serial pass over the events.
    pub fn skip(&mut self, track_events: &TrackEvents, process: &Process, teams: &TeamsOfBatch) {
        if self.open_constructs.is_empty() && !track_events.details.iter().any(marks_construct) {
            return;
        }
        for (event, details) in
            track_events.unmatched().into_iter().filter_map(|place| track_events.at(place))
        {
            match event.phase {
                Phase::Begin => self.open(event, details, process, teams),
                _ => self.close(),
            };
        }
    }
}

/// Whether a span that begins with this detail may be a construct.
#[inline(always)]
fn marks_construct(detail: &Detail) -> bool {
    matches!(detail, Detail::Team(_) | Detail::Task(_) | Detail::Lock { .. })
        || matches!(detail, Detail::Collective { .. })
        || matches!(detail, Detail::Number(Arg::SrcDevice | Arg::DestDevice, _))
}

#[inline(never)]
fn blocking_collective(details: &[Detail]) -> Option<Collective> {
    MpiAction::all_in(details).find_map(|action| match action {
        MpiAction::Collective(collective) if collective.request.is_none() => Some(collective),
        _ => None,
    })
}

fn transfer(role: Role, details: &[Detail]) -> Option<Construct> {
    let to_device = role.data_use() == DataUse::ToDevice;
    if !to_device && role.data_use() != DataUse::FromDevice {
        return None;
    }
    let side = if to_device { Arg::DestDevice } else { Arg::SrcDevice };
    let number = |wanted| {
        details.iter().find_map(|detail| match *detail {
            Detail::Number(arg, number) if arg == wanted => Some(number),
            _ => None,
        })
    };
    let device = u16::try_from(number(side)?).ok()?.into();
    Some(Construct::Transfer { device, to_device, bytes: number(Arg::Bytes)?.try_into().ok()? })
}
