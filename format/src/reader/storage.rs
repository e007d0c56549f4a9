//! A trace's bytes: the file as long as it was when first seen, and what was salvaged from its rings.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use super::Cause;

/// The offset at which the salvaged bytes seem to lie.
pub(super) const SALVAGE_AT: u64 = 1 << 62;

const MAX_SNAPSHOT: u64 = 64 << 20;

/// An open trace. It reads by offset, so threads can share it.
#[derive(Debug)]
pub struct Storage {
    pub(super) file: File,
    pub(super) length: u64,
    pub(super) salvaged: Arc<[u8]>,
    /// A copy of the file, which is read in its place.
    pub(super) snapshot: Option<Arc<Vec<u8>>>,
}

impl Storage {
    pub(super) fn open(path: &Path) -> Result<Self, Cause> {
        // Opening a pipe would otherwise wait for a writer.
        let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(Cause::NotAFile);
        }
        Ok(Self { file, length: metadata.len(), salvaged: Arc::default(), snapshot: None })
    }

    /// Copies a running flight recorder's file, unless it is too large to go round while it is replayed.
    pub(super) fn take_snapshot(&mut self) -> io::Result<()> {
        if self.length <= MAX_SNAPSHOT {
            let mut bytes = vec![0; self.length as usize];
            let length = self.read(0, &mut bytes)?;
            bytes.truncate(length);
            (self.length, self.snapshot) = (length as u64, Some(Arc::new(bytes)));
        }
        Ok(())
    }

    pub(super) fn length(&self) -> u64 {
        self.length
    }

    /// Fills as much of `buffer` as there are bytes from `offset`, and returns how much.
    pub(super) fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let salvaged = offset.checked_sub(SALVAGE_AT).map(|offset| (&self.salvaged[..], offset));
        if let Some((bytes, offset)) =
            salvaged.or(self.snapshot.as_ref().map(|copy| (&copy[..], offset)))
        {
            return io::Read::read(&mut bytes.get(offset as usize..).unwrap_or_default(), buffer);
        }
        let mut filled = 0;
        while filled < buffer.len() {
            match self.file.read_at(&mut buffer[filled..], offset + filled as u64)? {
                0 => break,
                more => filled += more,
            }
        }
        Ok(filled)
    }
}
