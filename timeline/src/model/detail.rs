//! What an event carries besides its name: arguments, arrows, and its team, task, lock or messages.

use super::communication::{CollectiveOperation, CommunicatorId, MessageId, MpiStep, RequestId};
use super::name::TextId;
use super::sample::StackId;
use super::track::TrackId;

/// An arrow within one process. It has one start and at most one end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FlowId(pub u64);

/// A thread's place in one execution of a parallel region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Team {
    /// Counts the process's executions of parallel regions, and wraps.
    pub instance: u32,
    /// The thread that opened the region.
    pub primary: TrackId,
    /// This thread's number in the team.
    pub index: u16,
    /// The team's size. On the region's own span, the size that was asked for.
    pub size: u16,
}

/// An explicit task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Task {
    /// The creating thread's number in its team.
    pub creator: u32,
    /// Tells it from the process's other tasks. It counts up for each creator, and wraps.
    pub serial: u32,
}

/// One detail of an event. A span has those of its begin and those of its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detail {
    /// An integer argument.
    Number(Arg, i64),
    /// A fractional argument.
    Real(Arg, f64),
    /// An argument that is an address.
    Address(Arg, u64),
    /// A text argument.
    Text(Arg, TextId),
    /// A boolean argument, which is present only when it is true.
    Flag(Arg),
    /// A counter's new value.
    Value(f64),
    /// An arrow leaves this span or instant. It may be on a begin or an end.
    FlowOut(FlowId),
    /// An arrow reaches this span or instant. It is never on an end.
    FlowIn(FlowId),
    /// On the begin of a parallel region and of each of its implicit tasks.
    Team(Team),
    /// On a task's creation, and on the begin of each of its fragments.
    Task(Task),
    /// On the end of a task's last fragment.
    TaskComplete,
    /// On the begin of a span that holds a lock.
    Lock {
        /// Numbers the process's locks.
        id: u32,
        /// Counts this lock's acquisitions.
        order: u32,
    },
    /// Part of an [`MpiAction`](super::MpiAction): the envelope of the message that follows.
    Envelope {
        /// The message's communicator.
        communicator: CommunicatorId,
        /// The other side's rank in it.
        peer: u32,
        /// The message's tag.
        tag: i32,
    },
    /// Part of an [`MpiAction`](super::MpiAction): the collective whose steps follow.
    Collective {
        /// Which collective it is.
        operation: CollectiveOperation,
        /// Its communicator.
        communicator: CommunicatorId,
        /// The root's rank, or `u32::MAX` if it has none.
        root: u32,
    },
    /// Part of an [`MpiAction`](super::MpiAction): what was done.
    Mpi {
        /// The kind of step.
        step: MpiStep,
        /// Its request, or [`RequestId::NONE`] in a blocking call.
        request: RequestId,
        /// The bytes that it moved.
        bytes: u64,
    },
    /// Part of an [`MpiAction`](super::MpiAction): a message's arrow leaves this span.
    MessageOut(MessageId),
    /// Part of an [`MpiAction`](super::MpiAction): a message's arrow reaches this instant.
    MessageIn(MessageId),
    /// Part of an [`MpiAction`](super::MpiAction): the world rank of a message's other side.
    WorldPeer(u32),
    /// Part of an [`MpiAction`](super::MpiAction): which execution of a collective this is.
    CollectiveInstance(u64),
    /// Part of a [`Sample`](super::Sample): its functions.
    Calls {
        /// The call stack.
        stack: StackId,
        /// The processor time that it stands for.
        cpu_ns: u32,
        /// Whether that time was waiting.
        is_waiting: bool,
    },
    /// Part of a [`Sample`](super::Sample): the spans in which it fell. A second one has its team's.
    Spans(StackId),
    /// On a sample: how often the named perf event occurred since the thread's last sample.
    Count(TextId, f64),
}

const _: () = assert!(size_of::<Detail>() == 16);

macro_rules! args {
    ($($(#[$doc:meta])+ $variant:ident = $text:literal,)+) => {
        /// The name of an argument.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Arg {
            $($(#[$doc])+ $variant,)+
        }

        impl Arg {
            /// Every argument; `arg as usize` is its index here.
            pub const ALL: &[Arg] = &[$(Arg::$variant),+];

            /// The name that users see.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Arg::$variant => $text,)+
                }
            }
        }
    };
}

args! {
    /// Number: the size of a transfer, copy, allocation or MPI call's data.
    Bytes = "bytes",
    /// Address: where data came from; for an OpenMP allocation, the host range that it mirrors.
    Src = "src",
    /// Address: where data went; for an OpenMP allocation, the new memory (on the span's end).
    Dest = "dest",
    /// Number: the OpenMP device of `src`.
    SrcDevice = "src_device",
    /// Number: the OpenMP device of `dest`.
    DestDevice = "dest_device",
    /// Text: the Kokkos memory space of `src`.
    SrcSpace = "src_space",
    /// Text: the Kokkos memory space of `dest`.
    DestSpace = "dest_space",
    /// Text: the label of the view at `src`.
    SrcLabel = "src_label",
    /// Text: the label of the view at `dest`.
    DestLabel = "dest_label",
    /// Address: an allocation, a view, or the variable of a dependence.
    Address = "address",
    /// Text: an allocation's memory space, such as `Host` or `OpenMP device 0`.
    Space = "space",
    /// Text: the label of an allocation or view.
    Label = "label",
    /// Number: a device.
    Device = "device",
    /// Text: a Kokkos execution space, such as `Cuda`.
    Backend = "backend",
    /// Number: which instance of that execution space.
    Instance = "instance",
    /// Address: which lock or critical section.
    Lock = "lock",
    /// Number: a construct's iterations or sections, or how many spans or events this one stands for.
    Count = "count",
    /// Number: the first iteration of a dispatched chunk.
    First = "first",
    /// Number: teams asked for by a launch, or granted by the device.
    Teams = "teams",
    /// Text: the variant of the construct, such as a loop's schedule.
    Kind = "kind",
    /// Text: a message from the runtime or the recorder.
    Message = "message",
    /// Text: a device kernel's own name, demangled.
    Kernel = "kernel",
    /// Text: the NVTX domain of a range or mark, unless that is the default one.
    Domain = "domain",
    /// Text: a device copy's direction.
    Direction = "direction",
    /// Real: a device copy's rate in gigabytes a second.
    Bandwidth = "gb_per_s",
    /// Number: the time inside the spans that this one stands for.
    TotalNs = "total_ns",
    /// Flag, on an instant on a thread's lane: it stands for `count` spans of its name that the budget left out.
    /// That is exact, and `total_ns` is an estimate.
    Estimated = "estimated",
    /// Flag, on an end: the true end was never seen.
    Unfinished = "unfinished",
    /// Flag: the span goes on beyond this begin or end, in a pause or outside the chosen window. On an
    /// allocation: it was made before the timeline starts.
    Clipped = "clipped",
    /// Flag: this span is the host's launch of work that a device does later.
    LaunchOnly = "launch_only",
    /// Flag: the device gave impossible times, which were corrected.
    SuspectTime = "suspect_time",
    /// Number: the rank that an MPI call sends to or receives from.
    Peer = "peer",
    /// Number: an MPI message's tag.
    Tag = "tag",
    /// Number: the root rank of a collective.
    Root = "root",
    /// Text: an MPI call's communicator.
    Communicator = "communicator",
}
