//! A trace's chunks, in the order in which they were written.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;

use zerocopy::FromBytes;

use super::walk::{Step, Walk};
use super::{Segment, Storage};
use crate::chunk::{Checkpoint, HEADER_BYTES, Header};
use crate::codec::Codec;
use crate::record::Slot;

/// A chunk whose header is sound.
#[derive(Clone, Copy, Debug)]
pub struct Chunk {
    /// Its header.
    pub header: Header,
    /// Where it starts.
    pub(super) at: u64,
}

thread_local! {
    /// Boxed, because the recorder has this too, and its thread-local storage must stay small.
    static SCRATCH: RefCell<Box<(Codec, Vec<u8>)>> = RefCell::default();
}

impl Chunk {
    pub(super) fn end(&self) -> u64 {
        self.at + HEADER_BYTES as u64 + u64::from(self.header.length)
    }

    /// Reads the body into `body`, and returns whether it is sound.
    pub(super) fn body(&self, storage: &Storage, body: &mut Vec<u8>) -> io::Result<bool> {
        body.resize(self.header.length as usize, 0);
        let whole = storage.read(self.at + HEADER_BYTES as u64, body)? == body.len();
        Ok(whole && self.header.vouches_for(body))
    }

    /// The records of a chunk that holds some; `None` if it is damaged.
    pub fn records(&self, storage: &Storage) -> io::Result<Option<Vec<Slot>>> {
        SCRATCH.with_borrow_mut(|scratch| {
            let ((codec, body), mut slots) = (&mut **scratch, Vec::new());
            let sound = self.body(storage, body)?;
            Ok((sound && codec.decode(body, self.header.records.into(), &mut slots).is_some())
                .then_some(slots))
        })
    }

    /// The checkpoint in a chunk of that kind; `None` if it is damaged.
    pub fn checkpoint(&self, storage: &Storage) -> io::Result<Option<Checkpoint>> {
        let mut body = Vec::new();
        let sound = self.body(storage, &mut body)?;
        Ok(Checkpoint::read_from_prefix(&body)
            .ok()
            .filter(|_| sound)
            .map(|(checkpoint, _)| checkpoint))
    }
}

/// The chunks of some segments.
pub struct Chunks {
    storage: Arc<Storage>,
    segments: std::vec::IntoIter<Segment>,
    current: Option<(u32, Walk)>,
}

impl Chunks {
    /// The chunks of `segments`, which are of the summary that opened `storage`.
    pub fn new(storage: Arc<Storage>, segments: Vec<Segment>) -> Self {
        Self { storage, segments: segments.into_iter(), current: None }
    }
}

impl Iterator for Chunks {
    type Item = io::Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let Some((number, walk)) = &mut self.current else {
                let segment = self.segments.next()?;
                self.current =
                    Some((segment.number, Walk::new(segment.bytes.start, segment.bytes.end)));
                continue;
            };
            match walk.next(&self.storage) {
                // A flight recorder that is still running may have put another segment here by now.
                Ok(Some(Step::Chunk(chunk))) if chunk.header.segment == *number => {
                    return Some(Ok(chunk));
                }
                Ok(Some(_)) => {}
                Ok(None) => self.current = None,
                Err(error) => return Some(Err(error)),
            }
        }
    }
}
