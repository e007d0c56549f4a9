//! How threads wake the drain. It takes no lock: a signal handler may call `exit` on a thread that rings.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::AcqRel;
use std::time::Duration;

/// 1 from when it is rung until the drain has woken.
#[derive(Default)]
pub(super) struct Bell(AtomicU32);

impl Bell {
    pub fn ring(&self) {
        if self.0.swap(1, AcqRel) == 0 {
            self.futex(libc::FUTEX_WAKE, 1, Duration::ZERO);
        }
    }

    /// Sleeps until it is rung, for `timeout` at most.
    pub fn wait(&self, timeout: Duration) {
        self.futex(libc::FUTEX_WAIT, 0, timeout);
        self.0.swap(0, AcqRel);
    }

    fn futex(&self, operation: i32, value: u32, timeout: Duration) {
        let timeout = libc::timespec {
            tv_sec: timeout.as_secs() as i64,
            tv_nsec: timeout.subsec_nanos().into(),
        };
        let operation = operation | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the word and the timeout outlive the call, which only reads them.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation, value, &timeout) };
    }
}
