//! The rows of a timeline.

/// A [`Track`] in its process's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TrackId(pub u32);

/// One row, on which spans nest.
#[derive(Clone, Debug, PartialEq)]
pub struct Track {
    /// The name that users see. Viewers show lanes or device tracks of one name and parent as one row.
    pub name: String,
    /// What the row stands for.
    pub kind: TrackKind,
}

/// What a track stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum TrackKind {
    /// A thread of the program.
    Thread(Thread),
    /// Spans that overlap those of their thread, such as held locks. With no thread, spans of the whole
    /// process, such as pauses.
    Lane {
        /// The thread's track, which comes earlier in the table but may have no events.
        thread: Option<TrackId>,
    },
    /// A thread's [`Sample`](super::Sample)s.
    Samples {
        /// The thread's track, which comes earlier in the table but may have no events.
        thread: TrackId,
    },
    /// A device's stream. Work that overlaps within one stream takes further tracks of the same name.
    Device {
        /// The device's number.
        device: u32,
        /// The stream's number.
        stream: u32,
    },
    /// A value over time.
    Counter(Unit),
    /// A value over time that is one thread's. It has no unit, and the track's name includes the thread's.
    ThreadCounter {
        /// The thread's track, which comes earlier in the table but may have no events.
        thread: TrackId,
    },
}

impl TrackKind {
    /// The role of the thread, for a thread's own track.
    pub fn thread_role(&self) -> Option<ThreadRole> {
        if let Self::Thread(thread) = self { Some(thread.role) } else { None }
    }

    /// The thread's track, for a track that lies beside one.
    pub fn beside(&self) -> Option<TrackId> {
        match *self {
            Self::Lane { thread } => thread,
            Self::Samples { thread } | Self::ThreadCounter { thread } => Some(thread),
            Self::Thread(_) | Self::Device { .. } | Self::Counter(_) => None,
        }
    }
}

/// A thread of the program.
#[derive(Clone, Debug, PartialEq)]
pub struct Thread {
    /// The thread's number in its process, from 0. Never reused.
    pub index: u32,
    /// The kernel's id, which a later thread may have again. 0 if unknown.
    pub tid: u32,
    /// Who started it.
    pub role: ThreadRole,
    /// The processors on which it may run, in order. Empty if unknown.
    pub cpus: Vec<u32>,
}

/// Who started a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadRole {
    /// The program's own: its main thread or one that it started.
    Program,
    /// An OpenMP worker.
    Worker,
    /// A hidden helper of the runtime. The report leaves out its idle time.
    Helper,
}

/// What a counter counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Bytes.
    Bytes,
    /// A number with no unit.
    Plain,
}
