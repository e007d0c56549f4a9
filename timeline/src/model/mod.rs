//! What the replay yields, and what every writer and report reads.
//!
//! ```text
//! Process ── its tables of Tracks, Names, texts and stacks, which only grow
//!    └─ Batch, Batch, …        successive parts of the run
//!         └─ TrackEvents per track  Events in time order, each with its Details
//! ```
//!
//! Over all of a process's batches, each track's events never go back in time, and its begins and ends
//! pair up like brackets, at most [`MAX_DEPTH`] deep. Nothing is promised about order between tracks,
//! except that an arrow starts in the batch in which it ends or in an earlier one. A message's two ends
//! are in different processes' timelines, and share only a [`MessageId`].

mod communication;
mod detail;
mod event;
mod mpi_action;
mod name;
mod process;
mod role;
mod sample;
mod time;
mod track;

pub use communication::{
    CollectiveOperation, Communicator, CommunicatorId, MessageId, MpiStep, RequestId,
};
pub use detail::{Arg, Detail, FlowId, Task, Team};
pub use event::{Batch, Event, EventPlace, EventSlice, Phase, TrackEvents};
pub use mpi_action::{Collective, Message, MpiAction};
pub use name::{Location, Name, NameId, TextId};
pub use process::{MetaValue, Process, ProcessId, Table};
pub use role::{Activity, Category, DataUse, OVER_BUDGET, Role};
pub use sample::{Sample, StackFrame, StackId};
pub use time::Nanos;
pub use track::{Thread, ThreadRole, Track, TrackId, TrackKind, Unit};

/// The deepest that spans nest on a track. Perfetto silently drops what lies below 512.
pub const MAX_DEPTH: usize = 500;
