//! Manners in someone else's process: its `errno`, its signals, its stderr.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use otrace_format::chunk::Reason;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
    fn __cxa_atexit(
        run: extern "C" fn(*mut c_void),
        argument: *mut c_void,
        module: *mut c_void,
    ) -> c_int;
}

/// Runs work that may make system calls or panic, and leaves no mark of either on the program.
///
/// After a panic it says so, stops recording and returns `None`.
#[cold]
#[inline(never)]
pub fn cold<T>(work: impl FnOnce() -> T) -> Option<T> {
    const CANCEL_DISABLE: c_int = 1;
    let mut cancel = 0;
    // SAFETY: `errno` is this thread's, and `cancel` is a valid place for the old state.
    let errno = unsafe {
        pthread_setcancelstate(CANCEL_DISABLE, &mut cancel);
        *libc::__errno_location()
    };
    let outcome = catch_unwind(AssertUnwindSafe(work)).ok();
    if outcome.is_none() {
        let _ = catch_unwind(|| crate::session::stop(Reason::Fault));
    }
    // SAFETY: as above.
    unsafe {
        pthread_setcancelstate(cancel, &mut cancel);
        *libc::__errno_location() = errno;
    }
    outcome
}

/// Locks `mutex`. A panic under it has stopped the recording, so what it guards no longer matters.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` with every signal blocked. A thread that it starts keeps them blocked.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut old) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), old.as_mut_ptr());
        let outcome = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, old.as_ptr(), std::ptr::null_mut());
        outcome
    }
}

/// A thread of ours.
pub struct Helper(Arc<AtomicBool>);

impl Helper {
    /// Waits for it to be done, for `patience` at most.
    pub fn wait(&self, patience: Duration) {
        wait_until(patience, || self.0.load(Acquire));
    }
}

/// Runs `work` on a new thread, which takes none of the program's signals.
///
/// It is a bare thread. The standard library's registers a destructor, which takes the loader's lock,
/// and the thread that waits for us may hold that: its first event can be in a library's constructor.
pub fn spawn<Work: FnOnce() + Send + 'static>(work: Work) -> std::io::Result<Helper> {
    extern "C" fn body<Work: FnOnce()>(task: *mut c_void) -> *mut c_void {
        // SAFETY: this is the box made below, which is now this thread's alone.
        let (work, done) = *unsafe { Box::from_raw(task.cast::<(Work, Arc<AtomicBool>)>()) };
        cold(work);
        done.store(true, Release);
        std::ptr::null_mut()
    }
    let (mut thread, done) = (MaybeUninit::uninit(), Arc::<AtomicBool>::default());
    let task = Box::into_raw(Box::new((work, done.clone())));
    // SAFETY: `thread` is used only if the call filled it, and `task` only if no thread has it.
    without_signals(|| unsafe {
        match libc::pthread_create(thread.as_mut_ptr(), std::ptr::null(), body::<Work>, task.cast())
        {
            0 => {
                libc::pthread_detach(thread.assume_init());
                Ok(Helper(done))
            }
            error => {
                drop(Box::from_raw(task));
                Err(std::io::Error::from_raw_os_error(error))
            }
        }
    })
}

/// Waits until `done`, for `patience` at most, and returns whether it is.
pub fn wait_until(patience: Duration, done: impl Fn() -> bool) -> bool {
    let mut waited = Duration::ZERO;
    while !done() {
        if waited >= patience {
            return false;
        }
        waited += nap(waited);
    }
    true
}

/// Sleeps a little, the longer the longer one has `waited`, and returns for how long.
///
/// Naps are added up rather than timed, so that a job that is suspended does not lose patience.
pub fn nap(waited: Duration) -> Duration {
    let nap = (waited / 8).clamp(Duration::from_micros(20), Duration::from_millis(10));
    std::thread::sleep(nap);
    nap
}

/// The device and inode of what `fd` is open on.
pub fn file_of(fd: c_int) -> Option<(u64, u64)> {
    let mut stat = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `stat` is read only if the call filled it.
    unsafe {
        (libc::fstat(fd, stat.as_mut_ptr()) == 0)
            .then(|| (stat.assume_init().st_dev, stat.assume_init().st_ino))
    }
}

/// Writes one line to stderr, if this process speaks for its job.
pub fn say(message: impl Display) {
    let Some(stderr) = crate::config::stderr() else { return };
    let text = format!("otrace: {message}").replace(char::is_control, "?") + "\n";
    // A job's stderr is often on the very file system that is stuck, or is a pipe that nobody reads.
    let copy = text.clone();
    match spawn(move || write_to(stderr, &copy)) {
        Ok(helper) => helper.wait(Duration::from_secs(1)),
        Err(_) => write_to(stderr, &text),
    }
}

fn write_to(stderr: (u64, u64), text: &str) {
    // A program that has closed its stderr may have opened a file of its own in that place.
    if file_of(libc::STDERR_FILENO) != Some(stderr) {
        return;
    }
    // SAFETY: the buffer is `text`, and the set is filled before it is read.
    without_signals(|| unsafe {
        if libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) < 0 {
            let signal = match *libc::__errno_location() {
                libc::EPIPE => libc::SIGPIPE,
                libc::EFBIG => libc::SIGXFSZ,
                _ => return,
            };
            // Our write raised it, so it must not reach the program.
            let mut set = MaybeUninit::uninit();
            libc::sigemptyset(set.as_mut_ptr());
            libc::sigaddset(set.as_mut_ptr(), signal);
            libc::sigtimedwait(
                set.as_ptr(),
                std::ptr::null_mut(),
                &libc::timespec { tv_sec: 0, tv_nsec: 0 },
            );
        }
    });
}

/// Has `run(argument)` called at exit or, if `module` is a library's `__dso_handle`, when that is unloaded.
pub fn at_exit(run: extern "C" fn(*mut c_void), argument: usize, module: usize) {
    // SAFETY: this library is never unloaded, so `run` stays callable; the C library only compares `module`.
    unsafe { __cxa_atexit(run, argument as *mut c_void, module as *mut c_void) };
}

/// The bytes of a C string; none for a null pointer.
///
/// # Safety
/// `text` is null, or ends in a zero byte and outlives the result.
#[inline(always)]
pub unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: by the caller's word.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}
