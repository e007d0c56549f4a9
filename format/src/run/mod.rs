//! A run's files: what ties them together, what they are called, and how an earlier run makes way.
//!
//! | File | Written by |
//! |---|---|
//! | `run.bin` | the first process to record, or rank 0 |
//! | `run.r7.bin` | rank 7 |
//! | `run.p4242.bin`, `run.r7.p4242.bin` | any other process; `-2` and so on follow a pid that is taken |
//! | `run.2.bin`, `run.2.r7.bin` | a second job, while the first has those names |
//! | `run.bin.old` | the run before |

mod claim;
mod id;

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub use self::claim::{claim, set_aside_earlier};
pub use self::id::{RunId, boot, random};
use crate::identity::Identity;
use crate::reader;
use crate::salvage::Rings;

/// The folder that holds `path`.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The name under which the trace at `path` is set aside.
pub fn aside(path: &Path) -> PathBuf {
    OsString::from_iter([path.as_os_str(), ".old".as_ref()]).into()
}

/// The traces that may be of one run with `path`, in order of name. `path` itself need not exist.
pub fn siblings(path: &Path) -> io::Result<Vec<(PathBuf, Identity)>> {
    let name = path.file_name().unwrap_or_default().as_bytes();
    let stem = |name: &[u8]| {
        name.iter().skip(1).position(|byte| *byte == b'.').map_or(name.len(), |dot| dot + 1)
    };
    let mut found = Vec::new();
    for entry in fs::read_dir(folder_of(path))? {
        let other = entry?.file_name();
        let (bytes, sibling) = (other.as_bytes(), path.with_file_name(&other));
        if bytes[..stem(bytes)] == name[..stem(name)] && (bytes == name || may_be_trace(&sibling)) {
            found.extend(reader::identify(&sibling).ok().map(|identity| (sibling, identity)));
        }
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(found)
}

/// Whether the file is worth a closer look, which for a large foreign file is a search.
pub fn may_be_trace(path: &Path) -> bool {
    let mut start = [0; 7];
    let regular = fs::metadata(path).is_ok_and(|file| file.is_file());
    let read = regular
        && File::open(path)
            .and_then(|mut file| io::Read::read_exact(&mut file, &mut start))
            .is_ok();
    let differing = start.iter().zip(crate::chunk::MAGIC).filter(|(a, b)| **a != *b).count();
    read && (differing <= 1 || start == [0; 7])
}

/// The traces of the run `run` that were written for the output `path`.
pub fn files_of(path: &Path, run: u64) -> io::Result<Vec<(PathBuf, Identity)>> {
    let mut files = siblings(path)?;
    files.retain(|(_, identity)| identity.run == run);
    Ok(files)
}

/// Whether someone holds the exclusive lock that a recorder takes on its files; `None` if the file system
/// has no locks.
fn lock_is_held(file: &File) -> Option<bool> {
    match file.try_lock_shared() {
        Ok(()) => {
            // Closing the file would do it too.
            let _ = file.unlock();
            Some(false)
        }
        Err(TryLockError::WouldBlock) => Some(true),
        Err(TryLockError::Error(_)) => None,
    }
}

pub(crate) fn is_locked(file: &File) -> bool {
    lock_is_held(file) == Some(true)
}

/// Whether a recorder that last showed life at `time` may still be there: a drain writes twice a second.
pub(crate) fn is_recent(time: SystemTime) -> bool {
    // Its host's clock may be a little ahead of ours.
    time.elapsed().unwrap_or_else(|ahead| ahead.duration()) < Duration::from_secs(10)
}

/// Whether a recorder is writing the trace `file`, which is at `path`, if its locks can tell. Not every
/// cluster's file system has locks, or carries them between nodes.
pub(crate) fn is_being_written(path: &Path, file: &File, identity: &Identity) -> Option<bool> {
    // The program can close the trace's descriptor, and so let go of its lock, but not the rings'.
    let held = Rings::of(path, identity).map(|rings| rings.in_use()).or_else(|| lock_is_held(file));
    held.filter(|held| *held || identity.boot == boot())
}

/// Whether the file's last bytes are the recorder's last chunk.
fn has_ending(file: &File) -> bool {
    use crate::chunk::{Checkpoint, HEADER_BYTES, Header, kind};
    let mut tail = [0; HEADER_BYTES + size_of::<Checkpoint>()];
    let at = file.metadata().map_or(0, |file| file.len().saturating_sub(tail.len() as u64));
    std::os::unix::fs::FileExt::read_exact_at(file, &mut tail, at).is_ok()
        && Header::parse(&tail).is_some_and(|header| header.kind == kind::CHECKPOINT)
        && tail.last_chunk() != Some(&[0; 8])
}

/// The size beyond which writing a file raises `SIGXFSZ`.
#[allow(unsafe_code)]
pub fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: `limit` is a valid place for the answer.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}
