//! Reads a trace: whole, damaged, cut short or still growing. It never writes.
//!
//! [`Summary::read`] goes over the file once, for all but the records. [`Chunks`] then yields the chunks
//! from any segment on, and each decodes by itself on any thread.

mod chunks;
mod storage;
mod summary;
mod walk;

use std::io;
use std::path::{Path, PathBuf};

pub use self::chunks::{Chunk, Chunks};
pub use self::storage::Storage;
pub use self::summary::{Check, Segment, Summary};
use self::walk::{Step, Walk};
use crate::VERSION;
use crate::chunk::{MAGIC, kind};
use crate::identity::Identity;

/// Why there is nothing to read in a file.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Error {
    /// The file.
    pub path: PathBuf,
    /// What is wrong with it.
    pub cause: Cause,
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    /// It cannot be opened or read.
    #[error("{0}")]
    Io(io::Error),
    /// It is a folder, a pipe or a device.
    #[error("not a regular file")]
    NotAFile,
    /// It has no bytes.
    #[error("the file is empty")]
    Empty,
    /// It is something else.
    #[error("not an otrace trace; give the file that `otrace record` wrote")]
    Foreign,
    /// A later release wrote it.
    #[error(
        "the trace has format version {0}, but this otrace reads only up to {VERSION}; use a newer otrace"
    )]
    Newer(u8),
    /// It starts as a trace does, but no chunk is whole.
    #[error("the trace is cut short or damaged before its first chunk ends")]
    NothingWhole,
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Cause::Io(error)
    }
}

/// How far into a file that does not start as a trace we look for a chunk.
const SEARCH_LIMIT: u64 = 16 << 20;

/// Whose trace the file at `path` is. This reads only its start, unless that is damaged.
pub fn identify(path: &Path) -> Result<Identity, Error> {
    let identity = Storage::open(path).and_then(|storage| identity_in(&storage));
    identity.map_err(|cause| Error { path: path.to_owned(), cause })
}

fn identity_in(storage: &Storage) -> Result<Identity, Cause> {
    let mut start = [0; 8];
    let is_trace = storage.read(0, &mut start)? == 8 && start[..7] == MAGIC;
    if is_trace && start[7] > VERSION {
        return Err(Cause::Newer(start[7]));
    }
    let (mut walk, mut body, mut any) =
        (Walk::new(8, storage.length().min(SEARCH_LIMIT)), Vec::new(), false);
    while let Some(step) = walk.next(storage)? {
        let Step::Chunk(chunk) = step else { continue };
        if chunk.header.version > VERSION {
            return Err(Cause::Newer(chunk.header.version));
        }
        any = true;
        if chunk.header.kind == kind::SEGMENT
            && chunk.body(storage, &mut body)?
            && let Some(identity) = Identity::decode(&body)
        {
            return Ok(identity);
        }
    }
    match (any, is_trace) {
        // The records are worth having even if we no longer know whose they are.
        (true, _) => Ok(Identity::default()),
        (false, true) => Err(Cause::NothingWhole),
        (false, false) if storage.length() == 0 => Err(Cause::Empty),
        (false, false) => Err(Cause::Foreign),
    }
}
