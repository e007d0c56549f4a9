//! Every kind of record. A released kind's number and layout never change; a new need is a new kind.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::{LabelId, Raw, Record, RegionId, SiteId, TaskWord, Ticks, slots_of};

/// A field's value, for showing a record as text.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "each is the type that it holds")]
pub enum Field {
    Number(i128),
    Real(f64),
    Word(u64),
    Time(Ticks),
    Label(LabelId),
    Site(SiteId),
    Task(TaskWord),
}

/// An address, or another 64-bit value that reads best in hexadecimal.
#[derive(Clone, Copy, Debug, Default, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(transparent)]
pub struct Word(pub u64);

trait FieldType {
    /// How many sites and labels it is.
    const NAMED: (u8, u8);
    fn field(self) -> Field;
}

macro_rules! field_types {
    ($($($type:ty)|+ => $named:expr, $field:expr;)+) => {$($(
        impl FieldType for $type {
            const NAMED: (u8, u8) = $named;
            fn field(self) -> Field {
                let show: fn($type) -> Field = $field;
                show(self)
            }
        }
    )+)+};
}

field_types! {
    u16 | u32 | u64 | i16 | i32 => (0, 0), |number| Field::Number(number.into());
    Ticks => (0, 0), Field::Time;
    RegionId => (0, 0), |id| Field::Number(id.0.into());
    f64 => (0, 0), Field::Real;
    Word => (0, 0), |word| Field::Word(word.0);
    LabelId => (0, 1), Field::Label;
    SiteId => (1, 0), Field::Site;
    TaskWord => (1, 0), Field::Task;
}

macro_rules! records {
    ($($(#[$doc:meta])+ $kind:literal $name:ident { $($field:ident: $type:ty),* })+) => {
        $(
            $(#[$doc])+
            #[derive(Clone, Copy, Debug, Default, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout)]
            #[repr(C, packed)]
            #[allow(missing_docs, reason = "the record's own comment explains its fields")]
            pub struct $name { $(pub $field: $type),* }

            impl Record for $name {
                const KIND: u8 = $kind;
            }

            const _: () = assert!(size_of::<$name>() <= 16 * slots_of($kind) - 8);
        )+

        /// For each kind, how many sites (0 or 1) and then labels its first eight bytes hold.
        pub(crate) const NAMED: [(u8, u8); 256] = {
            let mut table = [(0, 0); 256];
            $($(
                if std::mem::offset_of!($name, $field) < 8 {
                    table[$kind].0 += <$type>::NAMED.0;
                    table[$kind].1 += <$type>::NAMED.1;
                }
            )*)+
            table
        };

        /// A record's name and fields, unless its kind is from a later release.
        pub fn describe(record: Raw<'_>) -> Option<(&'static str, Vec<(&'static str, Field)>)> {
            match record.kind() {
                $($kind => {
                    let $name { $($field),* } = record.fields();
                    Some((stringify!($name), vec![$((stringify!($field), $field.field())),*]))
                })+
                _ => None,
            }
        }
    };
}

records! {
    // The recorder's own.

    /// A thread takes over the ring, or says more of itself. `cpus` is a list such as `0-3,8`.
    129 Thread { cpus: LabelId, kind: u16, tid: u32, stream: u32 }
    /// The thread exits.
    2 ThreadExit {}
    /// The thread has just waited this many ticks for room in its ring.
    4 Stall { waited: u64 }
    /// The ring is full, and from here records are dropped.
    6 GapBegin {}
    /// There is room again.
    8 GapEnd { dropped: u64 }
    /// On the control ring: what follows, on any ring, is not to be shown.
    10 Pause {}
    /// On the control ring: the pause is over.
    12 Resume {}
    /// On the control ring: recording ends here for good, for a [`Reason`](crate::chunk::Reason).
    14 Stop { reason: u16 }

    // OpenMP on the host.

    /// A parallel region opens.
    17 ParallelBegin { site: SiteId, requested: u16, region: RegionId }
    /// A league of teams opens.
    19 TeamsBegin { site: SiteId, requested: u16, region: RegionId }
    /// The region or league closes.
    20 ParallelEnd {}
    /// The thread starts on its share of a region.
    23 ImplicitBegin { index: u16, size: u16, region: RegionId }
    /// The thread starts an initial task: a team's in a league, or else its own.
    25 InitialBegin { index: u16, size: u16, region: RegionId }
    /// The implicit or initial task ends.
    26 ImplicitEnd {}
    /// A worksharing construct begins. `count` is `u32::MAX` if it is that or more.
    28 WorkBegin { site: SiteId, kind: u16, count: u32 }
    /// It ends.
    30 WorkEnd {}
    /// A masked construct begins.
    32 MaskedBegin { site: SiteId }
    /// It ends.
    34 MaskedEnd {}
    /// A barrier, taskwait or reduction begins, or the wait at the end of a taskgroup.
    36 SyncBegin { site: SiteId, kind: u16 }
    /// It ends.
    38 SyncEnd { kind: u16 }
    /// A taskgroup opens.
    40 Taskgroup { site: SiteId }
    /// A task is created. The byte is the top one of its flags, with bit 0 set for a target task.
    43 TaskCreate { task: TaskWord }
    /// The task to which the thread last turned is suspended for `next`. The byte is the status.
    45 TaskSwitch { next: TaskWord }
    /// The task to which the thread last turned is over, and `next` runs. The byte is the status.
    47 TaskEnd { next: TaskWord }
    /// Either of those, when the runtime names another prior task.
    131 TaskSchedule { next: TaskWord, prior: TaskWord }
    /// A detached task's event is fulfilled. The byte is the status.
    49 TaskFulfill { task: TaskWord }
    /// One `depend` item of the task or wait just created, or of an `ordered` construct.
    133 Dependence { kind: u16, variable: Word }
    /// `sink` must wait for `source`. A sink of 0 is the wait for dependences that the thread is in.
    135 TaskEdge { source: TaskWord, sink: TaskWord }
    /// The thread asks for a mutex. A test that fails has no further record.
    136 MutexAcquire { site: SiteId, kind: u16, lock: Word }
    /// It has the mutex.
    138 MutexAcquired { site: SiteId, kind: u16, lock: Word }
    /// It has let go.
    50 MutexReleased { lock: Word }
    /// It takes again (endpoint 1) a nest lock that it holds, or gives up one level (2).
    140 NestLock { site: SiteId, endpoint: u16, lock: Word }
    /// A lock is made.
    143 LockInit { site: SiteId, kind: u16, hint: u32, lock: Word }
    /// A lock is destroyed.
    145 LockDestroy { site: SiteId, kind: u16, lock: Word }
    /// The thread is given iterations, or the section at `site`.
    147 Dispatch { site: SiteId, kind: u16, unused: u32, first: u64, count: u64 }
    /// A flush.
    52 Flush { site: SiteId }
    /// A cancellation is activated or noticed, or discards a task.
    54 Cancel { site: SiteId, flags: u16 }
    /// An `error` directive.
    56 Error { site: SiteId, message: LabelId, severity: u16 }

    // OpenMP offload, as the host sees it.

    /// A target construct begins.
    58 TargetBegin { site: SiteId, kind: u16, device: i32 }
    /// It ends.
    60 TargetEnd {}
    /// A kernel launch begins.
    62 SubmitBegin { teams: u32 }
    /// It ends.
    64 SubmitEnd {}
    /// A data operation begins.
    192 DataBegin {
        site: SiteId, op: u16, src_device: i16, dest_device: i16, src: Word, dest: Word, bytes: u64
    }
    /// It ends. For an allocation, `dest` is the new memory; otherwise it is 0.
    66 DataEnd { dest: Word }
    /// One item of a target construct's map.
    194 Map { site: SiteId, unused: u16, flags: u32, host: Word, device: Word, bytes: u64 }
    /// A device is initialized (`what` 1, `text` its type) or finalized (2), or has code loaded (3,
    /// `text` the file) or unloaded (4).
    148 Device { text: LabelId, what: u16, device: i32, bytes: u64, module: Word }

    // Memory.

    /// Memory comes into use in a Kokkos `space` or, if that is 0, on an OpenMP `device`.
    150 Allocate { label: LabelId, space: LabelId, device: i32, address: Word, bytes: u64 }
    /// It goes out of use. OpenMP gives no `bytes` here.
    152 Free { label: LabelId, space: LabelId, device: i32, address: Word, bytes: u64 }

    // Kokkos.

    /// A `parallel_for` (kind 0), `parallel_reduce` (1) or `parallel_scan` (2) begins.
    68 KernelBegin { label: LabelId, kind: u16, device: u32 }
    /// It ends.
    70 KernelEnd {}
    /// A fence begins.
    72 FenceBegin { label: LabelId, unused: u16, device: u32 }
    /// It ends.
    74 FenceEnd {}
    /// A region is pushed.
    76 RegionPush { label: LabelId }
    /// A region is popped.
    78 RegionPop {}
    /// A section starts.
    80 SectionStart { label: LabelId, unused: u16, section: u32 }
    /// A section stops.
    82 SectionStop { section: u32 }
    /// A deep copy begins.
    196 CopyBegin {
        dest_space: LabelId, dest_label: LabelId, src_space: LabelId, src_label: LabelId,
        dest: Word, src: Word, bytes: u64
    }
    /// It ends.
    84 CopyEnd {}
    /// `markEvent`.
    86 KokkosMark { label: LabelId }
    /// A DualView is synced to (`modify` 0) or modified on (1) the host (`device` 0) or device (1).
    154 DualView { label: LabelId, modify: u16, device: u16, unused: u16, address: Word }
    /// A tuning context begins (`what` 1) or ends (2), or an input (3), output (4) or goal (5) is declared.
    157 Tuning { label: LabelId, what: u16, unused: u32, id: u64 }

    // The C API.

    /// A range begins.
    88 RangeBegin { label: LabelId }
    /// The innermost range ends.
    90 RangeEnd {}
    /// A mark.
    92 UserMark { label: LabelId }
    /// A counter's new value.
    158 UserCounter { label: LabelId, value: f64 }

    // Work as a device timed it.

    /// The thread's innermost spans have just launched device work that will name `launch`: CUPTI's
    /// correlation id, or OMPT's operation id with the top bit set.
    95 Launch { launch: u64 }
    /// A kernel ran. `name` is its own, if known. Bit 0 of `flags`: the times cannot be right.
    /// `stream` is 0 if the source knows none.
    199 DeviceKernel {
        name: LabelId, flags: u16, device: u32, start: Ticks, end: Ticks, launch: u64, stream: u32, teams: u32
    }
    /// A copy ran, in the `direction` that the label spells out.
    225 DeviceCopy {
        direction: LabelId, flags: u16, device: u32, start: Ticks, end: Ticks, launch: u64, stream: u32,
        unused: u32, bytes: u64
    }
}
