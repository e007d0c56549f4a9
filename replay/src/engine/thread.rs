//! What the engine keeps for the thread that a ring is carrying.

use otrace_format::nesting::Stack;
use otrace_format::record::omp::thread as kind;
use otrace_format::record::{MAX_BEGIN_SLOTS, Raw, SiteId, Slot, Thread, Ticks};
use otrace_timeline::{Detail, NameId, Nanos, ThreadRole, TrackId};

#[derive(Clone, Default, PartialEq)]
pub(crate) struct RingThread {
    pub identity: Thread,
    /// Made when the thread first has something to show. By then its role is known.
    pub track: Option<TrackId>,
    /// Whether the runtime started it for its own use. Only the tasks that it runs are then shown.
    pub is_helper: bool,
    /// Whether some of its spans were split by the current record, and have yet to be shown again.
    pub(super) has_split: bool,
    pub stack: Stack<FrameSpan>,
    /// How many of its frames are shown.
    pub(super) depth: usize,
    /// The site of an open construct that has no frame, and the number of frames outside it.
    pub frameless: Option<(SiteId, usize)>,
    /// What it holds, each with its lane while that is shown.
    pub(super) holds: Vec<(Hold, Option<TrackId>)>,
    pub(super) lanes: Vec<(HoldKind, TrackId)>,
    /// Since when its records are being dropped.
    pub gap: Option<Nanos>,
    /// Whether some of its records are missing, so that a pop may have lost its push.
    pub had_gap: bool,
    /// The time of the ring's last record.
    pub latest: Ticks,
}

impl RingThread {
    /// Gives the innermost frame, which is [new](FrameSpan::new), the rest of its `record`. Doing that apart lets the
    /// compiler store the usual frame straight from registers.
    #[inline(always)]
    pub(super) fn complete_frame(&mut self, record: Raw<'_>) {
        if let (slots @ [_, _, ..], Some(frame)) = (record.slots(), self.stack.frames.last_mut()) {
            std::hint::cold_path();
            frame.value.record[..slots.len()].copy_from_slice(slots);
        }
    }
}

/// What a frame holds. It keeps its record, so that it can be shown later as it would have been at once.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(crate) struct FrameSpan {
    record: [Slot; MAX_BEGIN_SLOTS],
    /// Its name, while it is shown.
    pub name: Option<NameId>,
    /// Where it is in the user's code: its own site, or else that of the frame around it.
    pub site: SiteId,
    /// Whether it is never to be shown.
    pub muted: bool,
    /// Whether it has launched work that a device does later.
    pub launched: bool,
    /// Set while it waits to be shown at the end of the current record.
    pub(super) deferred: Option<Deferred>,
}

/// Why a frame waits to be shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Deferred {
    /// Its span was split, so that a span around it could end.
    Split,
    /// It opened inside one that was split.
    New,
}

impl FrameSpan {
    /// One that has only the first slot of `record` so far.
    #[inline(always)]
    pub(super) fn new(record: Raw<'_>, site: SiteId, name: Option<NameId>) -> Self {
        let mut slots = [Slot::default(); MAX_BEGIN_SLOTS];
        slots[0] = record.slots()[0];
        Self { record: slots, name, site, muted: false, launched: false, deferred: None }
    }

    /// The record that opened it.
    #[inline(always)]
    pub fn record(&self) -> Raw<'_> {
        Raw::first(&self.record).expect("MAX_BEGIN_SLOTS fits every record that opens a frame")
    }
}

/// The sorts of thing that a thread can hold. Each has lanes of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HoldKind {
    Mutex,
    Section,
    Nvtx,
}

/// A span that need not nest with its thread's other spans.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Hold {
    pub kind: HoldKind,
    /// Tells it from others of its kind: a lock's address or a section's id.
    pub id: u64,
    pub name: NameId,
    pub details: [Option<Detail>; 2],
}

pub(super) fn thread_role(thread: Thread, is_helper: bool) -> ThreadRole {
    match thread.kind {
        _ if is_helper => ThreadRole::Helper,
        kind::WORKER => ThreadRole::Worker,
        _ => ThreadRole::Program,
    }
}

/// The processors in a list such as `0-3,8`.
pub(super) fn cpu_list(text: &str) -> Vec<u32> {
    const MAX_CPUS: usize = 4096;
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse::<u32>().ok()?..=last.parse().ok()?)
    };
    text.split(',').filter_map(range).flatten().take(MAX_CPUS).collect()
}
