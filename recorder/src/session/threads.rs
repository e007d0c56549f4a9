//! Gives each thread a ring at its first event, and takes it back when the thread exits.

use std::ffi::c_void;
use std::io::{Cursor, Write};
use std::ptr::null_mut;
use std::sync::OnceLock;

use otrace_format::record::{LabelId, Thread, ThreadExit};

use super::{Session, life};
use crate::local::LOCAL;
use crate::writer::Writer;
use crate::{host, names};

/// A bit for each of 4,096 processors.
pub(super) type Cpus = [u64; 64];

pub(super) struct Threads {
    /// The writers of threads that have exited. The next thread writes on where the last left off.
    free: Vec<&'static mut Writer>,
    streams: u32,
    /// Where any thread may run, and so where the drain may.
    pub cpus: Cpus,
}

impl Default for Threads {
    fn default() -> Self {
        Self { free: Vec::new(), streams: 0, cpus: [0; 64] }
    }
}

static EXIT_KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

pub(super) fn watch_exits() {
    let mut key = 0;
    // SAFETY: `key` is a valid place, and the destructor lives as long as the process.
    if unsafe { libc::pthread_key_create(&mut key, Some(thread_exits)) } == 0 {
        EXIT_KEY.get_or_init(|| key);
    }
}

/// Has `thread_exits` called with `round`.
fn call_at_exit(round: usize) {
    // SAFETY: the key is live, and its value is only a number.
    EXIT_KEY.get().inspect(|key| unsafe {
        libc::pthread_setspecific(**key, round as *const c_void);
    });
}

/// The runtime reports a thread's last events from a destructor like this one, so we wait out two rounds.
extern "C" fn thread_exits(round: *mut c_void) {
    if (round as usize) < 3 {
        return call_at_exit(round as usize + 1);
    }
    // SAFETY: the writer was this thread's alone, and the thread now lets go of it.
    let writer = unsafe { LOCAL.with(|local| local.replace_writer(null_mut())).as_mut() };
    if let (Some(writer), Some(session)) = (writer, life::current()) {
        writer.write(ThreadExit {});
        host::cold(|| host::lock(&session.threads).free.push(writer));
    }
}

/// This thread's new writer, or null if it is not to record.
#[cold]
#[inline(never)]
pub fn attach(may_start: bool) -> *mut Writer {
    LOCAL.with(|local| {
        if life::may_record(may_start) && !local.barred.replace(true) {
            let writer =
                host::cold(|| life::started(may_start)?.new_stream(local.kind.get())).flatten();
            local.replace_writer(writer.unwrap_or(null_mut()));
            local.barred.set(false);
        }
        local.writer()
    })
}

impl Session {
    fn new_stream(&'static self, kind: u16) -> Option<*mut Writer> {
        let mut threads = host::lock(&self.threads);
        let added = || {
            self.rings
                .add()
                .map(|(number, ring)| Box::leak(Box::new(Writer::new(self, number, ring))))
        };
        let Some(writer) = threads.free.pop().or_else(added) else {
            self.rings.control().count_drop();
            self.say_once("there is no ring for another thread (the limit is 4,095 at once); its events are dropped");
            return None;
        };
        threads.streams = threads.streams.wrapping_add(1);
        // SAFETY: `gettid` cannot fail. Its wrapper would need a newer C library.
        let tid = unsafe { libc::syscall(libc::SYS_gettid) } as u32;
        writer.thread = Thread { cpus: LabelId::NONE, kind, tid, stream: threads.streams };
        drop(threads);
        (writer.running, writer.placed) = (0, false);
        writer.announce();
        call_at_exit(1);
        Some(writer)
    }

    /// The processors on which this thread may run, as a label such as `0-3,8`.
    pub fn note_binding(&self) -> LabelId {
        let mut cpus: Cpus = [0; 64];
        // SAFETY: the size is the buffer's.
        if unsafe { libc::sched_getaffinity(0, size_of::<Cpus>(), cpus.as_mut_ptr().cast()) } != 0 {
            return LabelId::NONE;
        }
        host::lock(&self.threads).cpus.iter_mut().zip(cpus).for_each(|(all, own)| *all |= own);

        let has = |cpu: usize| cpus.get(cpu / 64).is_some_and(|word| word >> (cpu % 64) & 1 == 1);
        let end = cpus.iter().rposition(|word| *word != 0).map_or(0, |last| 64 * (last + 1));
        let mut text = Cursor::new([0; 2048]);
        for first in (0..end).filter(|cpu| has(*cpu) && !has(cpu.wrapping_sub(1))) {
            let last = (first..end).take_while(|cpu| has(*cpu)).last().unwrap_or(first);
            let written = if last == first {
                write!(text, ",{first}")
            } else {
                write!(text, ",{first}-{last}")
            };
            if written.is_err() {
                return LabelId::NONE;
            }
        }
        names::own_label(text.get_ref().get(1..text.position() as usize).unwrap_or_default())
    }
}
