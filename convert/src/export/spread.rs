//! Writing one file in memory from several threads.
//!
//! tmpfs lets one `write` at a time into a file, and most of a write is finding and clearing pages. With
//! many cores that is what a conversion waits for. Through mappings, threads can do it side by side.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::thread::{self, JoinHandle};

use memmap2::{Advice, MmapOptions};

/// With fewer threads than this, encoding is slower than one writer.
const WORTHWHILE_JOBS: usize = 6;

const BLOCK: usize = 8 << 20;
const IN_FLIGHT: usize = 8;

/// A writer of a new file that is ours alone.
pub(super) struct Spread<'a> {
    file: &'a File,
    block: Vec<u8>,
    /// Where that block belongs.
    offset: u64,
    /// Each gives its buffer back.
    in_flight: VecDeque<JoinHandle<io::Result<Vec<u8>>>>,
}

impl<'a> Spread<'a> {
    /// Whether it would be faster than writing to `file` in the usual way.
    #[allow(unsafe_code)]
    pub fn pays(file: &File) -> bool {
        let mut stat = MaybeUninit::<libc::statfs>::zeroed();
        // SAFETY: it is a valid place, and all zeros are a valid `statfs`.
        let kind = unsafe {
            libc::fstatfs(file.as_raw_fd(), stat.as_mut_ptr());
            stat.assume_init().f_type
        };
        kind == libc::TMPFS_MAGIC && rayon::current_num_threads() >= WORTHWHILE_JOBS
    }

    pub fn new(file: &'a File) -> Self {
        Self { file, block: Vec::new(), offset: 0, in_flight: VecDeque::new() }
    }

    fn send_block(&mut self) -> io::Result<()> {
        let next =
            if self.in_flight.len() == IN_FLIGHT { self.await_oldest()? } else { Vec::new() };
        let (file, offset, mut block) =
            (self.file.try_clone()?, self.offset, std::mem::replace(&mut self.block, next));
        self.offset += block.len() as u64;
        file.set_len(self.offset)?;
        self.in_flight.push_back(thread::Builder::new().spawn(move || {
            store(&file, offset, &block)?;
            block.clear();
            Ok(block)
        })?);
        Ok(())
    }

    fn await_oldest(&mut self) -> io::Result<Vec<u8>> {
        self.in_flight
            .pop_front()
            .map_or(Ok(Vec::new()), |thread| thread.join().expect("storing does not panic"))
    }
}

#[allow(unsafe_code)]
fn store(file: &File, offset: u64, block: &[u8]) -> io::Result<()> {
    // SAFETY: nobody else has the file, and no other thread this part of it.
    let mapped = unsafe { MmapOptions::new().offset(offset).len(block.len()).map_mut(file) };
    // A store that finds no page would be SIGBUS, so they are asked for first. A write says why not.
    match mapped.and_then(|map| map.advise(Advice::PopulateWrite).map(|()| map)) {
        Ok(mut map) => map.copy_from_slice(block),
        Err(_) => file.write_all_at(block, offset)?,
    }
    Ok(())
}

impl Write for Spread<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.block.len() == BLOCK {
            self.send_block()?;
        }
        let taken = bytes.len().min(BLOCK - self.block.len());
        self.block.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.block.is_empty() {
            self.send_block()?;
        }
        (0..self.in_flight.len()).try_for_each(|_| self.await_oldest().map(drop))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn blocks_land_in_order() {
        let piece: Vec<u8> = (0..1_000_003u32).map(|n| (n % 251) as u8).collect();
        let (mut file, count) =
            (tempfile::tempfile().unwrap(), (IN_FLIGHT + 2) * BLOCK / piece.len());
        let mut spread = Spread::new(&file);
        (0..count).for_each(|_| spread.write_all(&piece).unwrap());
        spread.flush().unwrap();
        let mut written = Vec::new();
        file.read_to_end(&mut written).unwrap();
        assert!(written == piece.repeat(count));
    }
}
