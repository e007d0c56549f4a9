//! Threads, regions, worksharing, synchronization and control.

use std::ffi::{c_char, c_int, c_uint, c_void};

use otrace_format::dictionary::MAX_LABEL;
use otrace_format::record::omp::sync;
use otrace_format::record::*;
use otrace_job::settings::Events;

use super::abi::{BEGIN, Code, Data, END, begins, load, store};
use super::callbacks::{Callbacks, scope};
use super::region_ends;
use crate::intern::{label, ready_site, site};
use crate::{control, emit, local};

pub(super) fn register(callbacks: &mut Callbacks, is_libomp: bool) {
    callbacks.add(1, "thread_begin", thread_begin as _);
    callbacks.add(2, "thread_end", thread_end as _);
    callbacks.add(11, "control_tool", control_tool as _);
    if callbacks.wants(Events::PARALLEL) {
        callbacks.add(3, "parallel_begin", parallel_begin as _);
        callbacks.add(4, "parallel_end", parallel_end as _);
        callbacks.add(7, "implicit_task", implicit_task as _);
    }
    if callbacks.wants(Events::WORK) {
        callbacks.add(20, "work", work as _);
        callbacks.add(21, "masked", masked as _);
    }
    if callbacks.wants(Events::SYNC) {
        callbacks.add_sync([23, 16], [sync_region as _, sync_region_wait as _], wait as _);
        callbacks.add(31, "reduction", wait as _);
    }
    if callbacks.wants(Events::CANCEL) {
        callbacks.add(30, "cancel", cancel as _);
        // With this callback, libomp calls `strlen` on the null message of an `omp error` that has none.
        if !is_libomp {
            callbacks.add(37, "error", error as _);
        }
    }
    if callbacks.wants(Events::DISPATCH) {
        callbacks.add(32, "dispatch", dispatch as _);
    }
    if callbacks.wants(Events::FLUSH) {
        callbacks.add(29, "flush", flush as _);
    }
}

#[inline(always)]
fn narrow(count: c_uint) -> u16 {
    count.min(u16::MAX.into()) as u16
}

pub(super) extern "C" fn thread_begin(kind: c_int) {
    local::set_thread_kind(kind as u16);
}

/// The thread may live on, and its ring stays with it until it exits.
pub(super) extern "C" fn thread_end() {
    thread_begin(omp::thread::UNKNOWN.into());
}

pub(super) extern "C" fn parallel_begin(
    _task: Data,
    _frame: Code,
    parallel: Data,
    requested: c_uint,
    flags: c_int,
    code: Code,
) {
    const LEAGUE: c_int = 0x4000_0000;
    emit::with(
        #[inline(always)]
        move |writer| {
            let (site, requested, region) = (site(code), narrow(requested), writer.new_region());
            store(parallel, region.0.into());
            if flags & LEAGUE == 0 {
                writer.write(ParallelBegin { site, requested, region });
            } else {
                writer.write(TeamsBegin { site, requested, region });
            }
        },
    );
}

#[allow(clippy::redundant_closure, reason = "the function itself is not inlined")]
pub(super) extern "C" fn parallel_end() {
    emit::if_started(
        #[inline(always)]
        |writer| region_ends::end_region(writer),
    );
}

pub(super) extern "C" fn implicit_task(
    endpoint: c_int,
    parallel: Data,
    task: Data,
    size: c_uint,
    index: c_uint,
    flags: c_int,
) {
    const INITIAL: c_int = 1;
    if !begins(endpoint) {
        return emit::if_started(region_ends::end_implicit_task);
    }
    store(task, 0);
    emit::if_started(
        #[inline(always)]
        move |writer| {
            let (index, size, region) =
                (narrow(index), narrow(size), RegionId(load(parallel) as u32));
            writer.running = 0;
            if flags & INITIAL != 0 {
                return region_ends::begin_task(writer, InitialBegin { index, size, region }, true);
            }
            // Only now has the runtime bound the thread to its place.
            if !std::mem::replace(&mut writer.placed, true) {
                writer.announce();
            }
            region_ends::begin_task(writer, ImplicitBegin { index, size, region }, false);
        },
    );
}

pub(super) extern "C" fn work(
    kind: c_int,
    endpoint: c_int,
    _parallel: Data,
    _task: Data,
    count: u64,
    code: Code,
) {
    let (kind, count) = (kind as u16, count.min(u32::MAX.into()) as u32);
    scope(endpoint, code, move |site| WorkBegin { site, kind, count }, WorkEnd {});
}

pub(super) extern "C" fn masked(endpoint: c_int, _parallel: Data, _task: Data, code: Code) {
    scope(endpoint, code, move |site| MaskedBegin { site }, MaskedEnd {});
}

#[inline(always)]
pub(super) extern "C" fn wait(
    kind: c_int,
    endpoint: c_int,
    _parallel: Data,
    _task: Data,
    code: Code,
) {
    let kind = kind as u16;
    scope(endpoint, code, move |site| SyncBegin { site, kind }, SyncEnd { kind });
}

/// A barrier's or a taskwait's region is the wait itself. A taskgroup's region is the user's code, with the wait at its end.
pub(super) extern "C" fn sync_region(
    kind: c_int,
    endpoint: c_int,
    parallel: Data,
    task: Data,
    code: Code,
) {
    match (kind as u16, endpoint) {
        (sync::BARRIER_PARALLEL, END) => emit::if_started(region_ends::end_closing_barrier),
        (barrier, BEGIN) if sync::is_barrier(barrier) => match ready_site(code) {
            Some(site) => emit::with(
                #[inline(always)]
                move |writer| writer.write_arrival(SyncBegin { site, kind: barrier }),
            ),
            None => wait_slow(kind, endpoint, code),
        },
        (sync::TASKGROUP, _) if begins(endpoint) => taskgroup(code),
        (sync::TASKGROUP, _) => {}
        _ => wait(kind, endpoint, parallel, task, code),
    }
}

#[cold]
#[inline(never)]
extern "C" fn wait_slow(kind: c_int, endpoint: c_int, code: Code) {
    wait(kind, endpoint, std::ptr::null_mut(), std::ptr::null_mut(), code);
}

#[inline(never)]
extern "C" fn taskgroup(code: Code) {
    emit::with(|writer| writer.write(Taskgroup { site: site(code) }));
}

pub(super) extern "C" fn sync_region_wait(
    kind: c_int,
    endpoint: c_int,
    parallel: Data,
    task: Data,
    code: Code,
) {
    if kind == sync::TASKGROUP.into() {
        wait(kind, endpoint, parallel, task, code);
    }
}

extern "C" fn dispatch(_parallel: Data, _task: Data, kind: c_int, instance: u64) {
    emit::with(|writer| {
        let (site, [first, count]) = match kind {
            2 => (site(instance as Code), [0, 0]),
            // SAFETY: for a chunk, the instance points to its start and its iterations.
            3..=5 => (
                SiteId::NONE,
                unsafe { (instance as *const [u64; 2]).as_ref() }.copied().unwrap_or_default(),
            ),
            _ => (SiteId::NONE, [instance, 1]),
        };
        writer.write(Dispatch { site, kind: kind as u16, unused: 0, first, count });
    });
}

pub(super) extern "C" fn flush(_thread: Data, code: Code) {
    emit::with(|writer| writer.write(Flush { site: site(code) }));
}

pub(super) extern "C" fn cancel(task: Data, flags: c_int, code: Code) {
    const DISCARDED: c_int = 0x40;
    emit::with(|writer| {
        // No call of the program's discards a task, so the task's own place is the one to show.
        let site = if flags & DISCARDED != 0 { TaskWord(load(task)).site() } else { site(code) };
        writer.write(Cancel { site, flags: flags as u16 });
    });
}

extern "C" fn error(severity: c_int, message: *const c_char, length: usize, code: Code) {
    emit::with(|writer| {
        // SAFETY: the runtime gives that many bytes.
        let text = (!message.is_null()).then(|| unsafe {
            std::slice::from_raw_parts(message.cast(), length.min(MAX_LABEL + 1))
        });
        writer.write(Error {
            site: site(code),
            message: text.map_or(LabelId::NONE, label),
            severity: severity as u16,
        });
    });
}

/// `omp_control_tool`. It answers 0 for success and 1 for a command that it ignores.
pub(super) extern "C" fn control_tool(
    command: u64,
    _modifier: u64,
    _argument: *mut c_void,
) -> c_int {
    let is_done = match command {
        1 | 2 => control::set_paused(command == 2),
        3 => control::flush(),
        4 => {
            control::end();
            true
        }
        _ => false,
    };
    (!is_done).into()
}
