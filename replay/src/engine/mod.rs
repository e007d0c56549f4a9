//! What every model builds on: the threads, their open frames, names, the clock and the output.
//!
//! The engine knows no runtime. A model tells it which frame opens or closes and what that is called, and
//! the engine keeps the spans well nested, whatever the order of the records.

mod by_ring;
mod by_tid;
mod details;
mod frames;
mod holds;
mod model;
mod names;
mod numbering;
mod output;
mod pauses;
mod recorded_count;
mod scan;
mod speculation;
mod state;
mod thread;
mod timing;

pub(crate) use self::by_ring::{ByRing, RingIndex};
pub(crate) use self::model::Model;
pub(crate) use self::names::NO_LABEL;
pub use self::numbering::ThreadNumbers;
pub(crate) use self::output::thread_flow;
pub(crate) use self::recorded_count::RecordedCount;
pub(crate) use self::scan::TraceScan;
pub(crate) use self::state::Engine;
pub(crate) use self::thread::{FrameSpan, Hold, HoldKind, RingThread};
pub(crate) use self::timing::has_ragged_end;
pub use self::timing::{Extent, Timing};
