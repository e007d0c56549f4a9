//! Writing a large file to memory (tmpfs) in huge pages.
//!
//! The kernel lets one thread at a time write to a file, and in tmpfs that thread spends most of its time
//! being given pages one by one. No number of cores would then convert faster. So huge pages are put in place
//! ahead of the writing, by another thread if there is one.

#![allow(unsafe_code, reason = "the standard library has no `madvise`")]

use std::fs::File;
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use memmap2::MmapOptions;

const HUGE_PAGE: u64 = 2 << 20;

/// How much is made ready at a time. Each time, the kernel interrupts every core.
const STEP: u64 = 16 * HUGE_PAGE;

/// Writes a new file from its start. It must be flushed at the end.
pub(super) struct Ahead<'a> {
    file: &'a File,
    written: u64,
    /// How far the file has been made ready, if it is in memory. A small one never gets there.
    ready: Option<u64>,
}

impl<'a> Ahead<'a> {
    /// For `file`, if `is_ours`: new, and open for reading too. Any other is only written to.
    pub fn new(file: &'a File, is_ours: bool) -> Self {
        let mut stat = MaybeUninit::<libc::statfs>::uninit();
        // SAFETY: `stat` is read only if the call filled it.
        let is_memory = unsafe {
            libc::fstatfs(file.as_raw_fd(), stat.as_mut_ptr()) == 0
                && stat.assume_init().f_type == libc::TMPFS_MAGIC
        };
        let has_no_limit = otrace_format::run::file_size_limit() == u64::MAX;
        Self { file, written: 0, ready: (is_ours && is_memory && has_no_limit).then_some(STEP / 2) }
    }

    /// Makes the step from `start` ready, of which nothing has been written.
    fn prepare(&self, start: u64) -> io::Result<()> {
        // The kernel makes a huge page only where there is a small one.
        (1..=STEP / HUGE_PAGE)
            .try_for_each(|page| self.file.write_all_at(&[0], start + page * HUGE_PAGE - 1))?;
        let file = self.file.try_clone()?;
        match rayon::current_num_threads() {
            1 => collapse(&file, start),
            // The pool would get to it only when it had nothing else to do.
            _ => drop(std::thread::Builder::new().spawn(move || collapse(&file, start))?),
        }
        Ok(())
    }
}

/// Asks for huge pages for the step from `start`. That changes no byte, and Linux before 6.1 declines.
fn collapse(file: &File, start: u64) {
    const MADV_COLLAPSE: i32 = 25;
    let Ok(room) = MmapOptions::new().len((STEP + HUGE_PAGE) as usize).map_anon() else { return };
    let aligned =
        (room.as_ptr() as usize).next_multiple_of(HUGE_PAGE as usize) as *mut libc::c_void;
    let (length, flags) = (STEP as usize, libc::MAP_SHARED | libc::MAP_FIXED);
    // SAFETY: the file is mapped within `room`, which nobody reads, and which unmaps both.
    unsafe {
        if libc::mmap(aligned, length, libc::PROT_READ, flags, file.as_raw_fd(), start as i64)
            == aligned
        {
            libc::madvise(aligned, length, MADV_COLLAPSE);
        }
    }
}

impl Write for Ahead<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // No further ahead than has been written, and never by more than two steps.
        if let Some(ready) =
            self.ready.filter(|ready| *ready < self.written + self.written.min(2 * STEP))
        {
            let start = ready.max(self.written.next_multiple_of(HUGE_PAGE));
            // What makes this fail will soon fail a write that matters.
            let _ = self.prepare(start);
            self.ready = Some(start + STEP);
        }
        self.file.write(bytes).inspect(|length| self.written += *length as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.ready.map_or(Ok(()), |_| self.file.set_len(self.written))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_in_memory_has_just_what_was_written() {
        let file = tempfile::tempfile_in("/dev/shm").unwrap();
        let (mut out, piece) = (Ahead::new(&file, true), vec![7; 999_983]);
        (0..20).for_each(|_| out.write_all(&piece).unwrap());
        assert!(file.metadata().unwrap().len() > 20 * piece.len() as u64, "nothing was made ready");
        out.flush().unwrap();
        let mut read = vec![0; 21 * piece.len()];
        let length = file.read_at(&mut read, 0).unwrap();
        assert!(read[..length] == piece.repeat(20));
    }
}
