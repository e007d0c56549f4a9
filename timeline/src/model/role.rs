//! The table of roles: every kind of event, its category, and how the report counts it.
//!
//! No column has a default, so a new role does not compile until its row says what it is.

/// The name of a [`Role::Pause`] in which spans were counted and not recorded, to keep within `--budget`.
pub const OVER_BUDGET: &str = "over budget: only counted";

/// What a thread does during a span's self time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Useful work. Instants, and spans that lie on lanes or devices, have this too.
    Work,
    /// Useful work in a thread's share of a parallel region.
    ImplicitTask,
    /// Useful work in an explicit task.
    Task,
    /// Starting and joining a team.
    Fork,
    /// Waiting for the rest of the team.
    Barrier,
    /// Waiting for anything else in the same process.
    Wait,
    /// Communicating or waiting inside MPI.
    Mpi,
}

/// What an event does with memory or a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataUse {
    /// Nothing that the report follows.
    None,
    /// The host runs or launches a kernel.
    Launch,
    /// Instant: memory comes into use.
    Allocate,
    /// Instant: memory goes out of use.
    Free,
    /// OpenMP allocates device memory, usually to map a host range.
    Map,
    /// OpenMP frees device memory.
    Unmap,
    /// OpenMP copies to a device.
    ToDevice,
    /// OpenMP copies from a device.
    FromDevice,
    /// Kokkos copies between two views.
    ViewCopy,
    /// A kernel runs on a device.
    DeviceKernel,
    /// A copy runs on a device.
    DeviceCopy,
}

macro_rules! roles {
    ($($category:ident = $text:literal {
        $($(#[$doc:meta])+ $role:ident: $activity:ident, $data:ident;)+
    })+) => {
        /// The coarse kind of an event, the same in every output.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Category {
            $(#[doc = $text] $category,)+
        }

        impl Category {
            /// Every category; `category as usize` is its index here.
            pub const ALL: &[Category] = &[$(Category::$category),+];

            /// The name that users see.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Category::$category => $text,)+
                }
            }
        }

        /// The exact kind of an event.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Role {
            $($($(#[$doc])+ $role,)+)+
        }

        impl Role {
            /// Every role.
            pub const ALL: &[Role] = &[$($(Role::$role,)+)+];

            /// The category that this role belongs to.
            #[inline(always)]
            pub fn category(self) -> Category {
                match self {
                    $($(Role::$role)|+ => Category::$category,)+
                }
            }

            /// What a thread does during the self time of such a span.
            #[inline(always)]
            pub fn activity(self) -> Activity {
                match self {
                    $($(Role::$role => Activity::$activity,)+)+
                }
            }

            /// What such an event does with memory or a device.
            #[inline(always)]
            pub fn data_use(self) -> DataUse {
                match self {
                    $($(Role::$role => DataUse::$data,)+)+
                }
            }
        }
    };
}

// Each row is `Role: Activity, DataUse;`.
roles! {
    OmpParallel = "omp.parallel" {
        /// A parallel region, on the thread that opens it.
        Parallel: Fork, None;
        /// A league of teams, on the thread that opens it.
        Teams: Fork, None;
    }
    OmpImplicitTask = "omp.implicit_task" {
        /// One thread's share of a region or league. It has the region's location.
        ImplicitTask: ImplicitTask, None;
    }
    OmpWork = "omp.work" {
        /// A worksharing or `distribute` loop.
        Loop: Work, None;
        /// A `sections` construct.
        Sections: Work, None;
        /// A `single` construct, on the thread that runs it or on one that skips it.
        Single: Work, None;
        /// A `masked` or `master` construct.
        Masked: Work, None;
        /// The creation of a `taskloop`'s tasks.
        Taskloop: Work, None;
        /// Any other worksharing construct.
        Workshare: Work, None;
    }
    OmpTask = "omp.task" {
        /// One executed fragment of an explicit task. Tasks that run while it waits nest inside it.
        Task: Task, None;
    }
    OmpSync = "omp.sync" {
        /// An explicit barrier. As with every wait, only its self time is waiting.
        Barrier: Barrier, None;
        /// The barrier that ends a construct, or one that the runtime adds.
        ImplicitBarrier: Barrier, None;
        /// A `taskwait`, with or without dependences.
        Taskwait: Wait, None;
        /// The wait at the end of a `taskgroup`.
        Taskgroup: Wait, None;
        /// The combining step of a reduction, which is work.
        Reduction: Work, None;
        /// A worker with nothing to do, where the runtime reports that.
        Idle: Wait, None;
    }
    OmpMutex = "omp.mutex" {
        /// Waiting for a lock, or for a critical, atomic or ordered section.
        MutexWait: Wait, None;
        /// Holding one. Holds need not nest, so they lie on lanes.
        MutexHold: Work, None;
    }
    OmpTarget = "omp.target" {
        /// A `target` construct that runs a kernel.
        Target: Work, None;
        /// A `target` construct that only maps or updates data.
        TargetData: Work, None;
    }
    OmpSubmit = "omp.submit" {
        /// A kernel launch.
        Submit: Work, Launch;
    }
    OmpData = "omp.data" {
        /// Allocating device memory.
        DataAlloc: Work, Map;
        /// A transfer to a device.
        DataToDevice: Work, ToDevice;
        /// A transfer from a device.
        DataFromDevice: Work, FromDevice;
        /// Freeing the device memory at `src`.
        DataDelete: Work, Unmap;
        /// Any other data operation.
        DataOther: Work, None;
    }
    OmpEvent = "omp.event" {
        /// Instant: a task was created.
        TaskCreate: Work, None;
        /// Instant: device memory came into use. It has `space`, `address` and `bytes`.
        DeviceAllocate: Work, Allocate;
        /// Instant: device memory went out of use. It has `space`, `address` and `bytes`.
        DeviceFree: Work, Free;
        /// Instant: anything else that OpenMP reports, such as a cancellation or a flush.
        OmpNotice: Work, None;
    }
    KokkosKernel = "kokkos.kernel" {
        /// A `parallel_for`.
        KokkosFor: Work, Launch;
        /// A `parallel_reduce`.
        KokkosReduce: Work, Launch;
        /// A `parallel_scan`.
        KokkosScan: Work, Launch;
    }
    KokkosRegion = "kokkos.region" {
        /// A pushed region.
        KokkosRegion: Work, None;
    }
    KokkosSection = "kokkos.section" {
        /// A profiling section. Sections need not nest, so they lie on lanes.
        KokkosSection: Work, None;
    }
    KokkosCopy = "kokkos.copy" {
        /// A `deep_copy`.
        KokkosCopy: Work, ViewCopy;
    }
    KokkosFence = "kokkos.fence" {
        /// A fence.
        KokkosFence: Work, None;
    }
    KokkosEvent = "kokkos.event" {
        /// Instant: an allocation. It has `space`, `label`, `address` and `bytes`.
        KokkosAllocate: Work, Allocate;
        /// Instant: a deallocation, with the same.
        KokkosFree: Work, Free;
        /// Instant: a mark, a DualView's sync or modify, or a tuning context's begin or end.
        KokkosNotice: Work, None;
    }
    GpuKernel = "gpu.kernel" {
        /// A kernel as the device timed it, named as its launch is.
        GpuKernel: Work, DeviceKernel;
    }
    GpuCopy = "gpu.copy" {
        /// A copy or fill as the device timed it.
        GpuCopy: Work, DeviceCopy;
    }
    GpuLaunch = "gpu.launch" {
        /// A call of a GPU's driver that gives the device work, and does not wait for it.
        GpuLaunch: Work, None;
    }
    GpuWait = "gpu.wait" {
        /// A call that waits for the device: a synchronization, a copy to or from the host, or a free.
        /// As with a fence, the device does the program's work meanwhile, so the time is not lost.
        GpuWait: Work, None;
    }
    Nvtx = "nvtx" {
        /// A range or mark of NVTX. Ranges that are started and ended need not nest, so they lie on lanes.
        Nvtx: Work, None;
    }
    User = "user" {
        /// A range, mark or counter of the C API.
        User: Work, None;
    }
    Otrace = "otrace" {
        /// A thread waited for room in its ring.
        Stall: Wait, None;
        /// Events were dropped or lost here.
        Gap: Work, None;
        /// Recording was paused, or left out a stretch that is named [`OVER_BUDGET`].
        Pause: Work, None;
        /// Consecutive short spans that an overview has merged into one.
        Folded: Work, None;
        /// A thread's time between two spans. It is a row of a report, and never an event.
        Between: Work, None;
        /// A part of the critical path, on a lane of the process on which it lies.
        CriticalPath: Work, None;
        /// Anything else that the recorder or the replay adds, such as a memory counter.
        Notice: Work, None;
    }
    Mpi = "mpi" {
        /// `MPI_Init` or `MPI_Init_thread`.
        MpiInit: Mpi, None;
        /// `MPI_Finalize`.
        MpiFinalize: Mpi, None;
        /// A call that posts a send, blocking or not.
        MpiSend: Mpi, None;
        /// A call that posts a receive, and perhaps a send too.
        MpiReceive: Mpi, None;
        /// A probe for a message.
        MpiProbe: Mpi, None;
        /// A call of the `MPI_Wait` family.
        MpiWait: Mpi, None;
        /// A call of the `MPI_Test` family, or a polling loop of such calls.
        MpiTest: Mpi, None;
        /// A barrier, blocking or not.
        MpiBarrier: Mpi, None;
        /// A broadcast or scatter.
        MpiOneToAll: Mpi, None;
        /// A reduction or gather to one root.
        MpiAllToOne: Mpi, None;
        /// A collective in which every rank both sends and receives.
        MpiAllToAll: Mpi, None;
        /// Any other collective, such as a scan or the creation of a communicator.
        MpiOtherCollective: Mpi, None;
        /// A one-sided call.
        MpiOneSided: Mpi, None;
        /// An MPI-IO call.
        MpiFile: Mpi, None;
        /// Any other MPI call.
        MpiOther: Mpi, None;
    }
    MpiMessage = "mpi.message" {
        /// Instant: a message arrived, at the end of the call that completed its receive.
        ///
        /// The arrow ends here and not at the call, because Perfetto reverses an arrow whose target
        /// began before its source, as a receive that waits for a late sender does.
        MpiMessage: Work, None;
    }
    Sample = "sample" {
        /// In a sample's stack: a function of the program, or of a library that is not one of those below.
        Function: Work, None;
        /// A function of the C library, or of a language's own library.
        LibraryFunction: Work, None;
        /// A function of an OpenMP runtime.
        RuntimeFunction: Work, None;
        /// What stands for the functions in which a thread spins, or that MPI calls.
        Waiting: Work, None;
        /// The root of a stack whose outer functions are not known.
        CutStack: Work, None;
        /// Counter: how often a perf event occurred on a thread, a second.
        PerfCounter: Work, None;
    }
    Usage = "usage" {
        /// Counter: the percentage of its time that a thread was on a processor.
        ThreadCpu: Work, None;
        /// Counter: the percentage of its time that a thread was ready, and waited for a processor.
        ThreadCpuWait: Work, None;
        /// Counter: the process's time in user mode, as a percentage of one processor.
        UserCpu: Work, None;
        /// Counter: the same in the kernel.
        SystemCpu: Work, None;
        /// Counter: the bytes that the process read, a second.
        BytesRead: Work, None;
        /// Counter: the bytes that it wrote, a second.
        BytesWritten: Work, None;
        /// Counter: its resident memory.
        ResidentMemory: Work, None;
    }
}
