//! What each thread keeps, and how a callback finds it.

use std::cell::Cell;
use std::ptr::null_mut;

use crate::writer::Writer;

/// It has no destructor, and stays small: libomp skips a tool with much of this.
pub struct Local {
    writer: Cell<*mut Writer>,
    /// What OpenMP says that the thread is.
    pub kind: Cell<u16>,
    /// Set while the thread must not take a ring: it is forking, or is taking one already.
    pub barred: Cell<bool>,
}

thread_local! {
    pub static LOCAL: Local = const { Local { writer: Cell::new(null_mut()), kind: Cell::new(0), barred: Cell::new(false) } };
}

impl Local {
    /// Null until the thread's first event.
    pub fn writer(&self) -> *mut Writer {
        self.writer.get()
    }

    /// Gives the thread `writer`, and returns the one that it had.
    pub fn replace_writer(&self, writer: *mut Writer) -> *mut Writer {
        // The portable clock goes with the portable way to the writer, so that the tests run both.
        let is_portable = writer.is_null() || !crate::config::get().clock.is_counter();
        shortcut::set(if is_portable { null_mut() } else { writer });
        self.writer.replace(writer)
    }
}

/// A copy of the writer's address that is cheaper to reach than [`LOCAL`]; null means to ask that.
///
/// Rust reaches a library's thread-locals through a call. But the loader mostly has room to put them at one
/// distance from every thread's pointer, and then a load will do. Demanding that room could fail the `dlopen`.
/// A TLS descriptor only asks for it, and shows whether it was given.
#[cfg(target_arch = "x86_64")]
pub mod shortcut {
    use std::arch::{asm, global_asm};
    use std::sync::atomic::AtomicIsize;
    use std::sync::atomic::Ordering::Relaxed;

    use super::Writer;

    global_asm!(
        ".pushsection .tbss, \"awT\", @nobits",
        ".globl otrace_thread_writer",
        ".hidden otrace_thread_writer",
        ".balign 8",
        "otrace_thread_writer: .zero 8",
        ".popsection",
    );

    /// Where the copy lies from the thread pointer, once that is known to hold for every thread. Until then, 0.
    static OFFSET: AtomicIsize = AtomicIsize::new(0);

    /// The copy.
    #[inline(always)]
    pub fn get() -> *mut Writer {
        let (offset, mut writer) = (OFFSET.load(Relaxed), std::ptr::null_mut());
        if offset != 0 {
            // SAFETY: it is this thread's own word, which starts as 0.
            unsafe {
                asm!("mov {}, fs:[{}]", lateout(reg) writer, in(reg) offset, options(nostack, readonly))
            };
        }
        writer
    }

    pub(super) fn set(writer: *mut Writer) {
        let (offset, argument): (isize, isize);
        // SAFETY: these are the ABI's own sequence, and a store to the word that it finds.
        unsafe {
            asm!(
                "lea otrace_thread_writer@tlsdesc(%rip), %rax",
                "mov 8(%rax), %r12",
                "call *otrace_thread_writer@tlscall(%rax)",
                "mov %r13, %fs:(%rax)",
                in("r13") writer, out("r12") argument, out("rax") offset,
                clobber_abi("C"), options(att_syntax),
            );
        }
        // Otherwise the descriptor's argument points to the loader's own data.
        if argument == offset {
            OFFSET.store(offset, Relaxed);
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub mod shortcut {
    use super::Writer;

    /// There is no copy.
    pub fn get() -> *mut Writer {
        std::ptr::null_mut()
    }

    pub(super) fn set(_: *mut Writer) {}
}
