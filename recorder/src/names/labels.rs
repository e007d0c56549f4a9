//! Labels to ids, by content: Kokkos passes different labels at one address.

use std::ffi::c_char;
use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use otrace_format::dictionary::{ENTRY_HEAD, MAX_LABEL, MAX_LOG, Table};
use otrace_format::record::LabelId;

use super::log;
use crate::host;

/// Twice the most labels, so that a probe always ends.
const PLACES: usize = 1 << 17;

/// A place holds 0, or an entry's offset in the log under some bits of its hash.
static TABLE: [AtomicU32; PLACES] = [const { AtomicU32::new(0) }; PLACES];
const OFFSET_BITS: u32 = MAX_LOG as u32 - 1;

const CUT: &[u8] = "…".as_bytes();

/// The id of `text`, which is defined if it is new.
#[inline]
pub fn label(text: &[u8]) -> LabelId {
    find(text).map(|found| found.0).unwrap_or_else(|_| {
        if log::is_full(Table::Label) { LabelId::OVERFLOW } else { define(text, false) }
    })
}

/// The same for one of the recorder's own few texts, for which room is kept.
pub fn own_label(text: &[u8]) -> LabelId {
    find(text).map(|found| found.0).unwrap_or_else(|_| define(text, true))
}

/// The id of a C string, of which no more is read than is kept.
///
/// # Safety
/// `text` is null or ends in a zero byte.
#[inline(always)]
pub unsafe fn c_label(text: *const c_char) -> LabelId {
    // SAFETY: by the caller's word.
    unsafe { look_up(text) }.0
}

/// One thread's guesses at which label comes next.
///
/// A program's loops give the same labels from the same addresses in the same order. A guess from the
/// address and the label before is nearly always right, and then one comparison does for finding the
/// length, hashing and comparing.
pub struct Guesses {
    /// Offsets in the log, plus one.
    entries: [u32; 2048],
    last: LabelId,
}

impl Default for Guesses {
    fn default() -> Self {
        Self { entries: [0; _], last: LabelId::NONE }
    }
}

impl Guesses {
    /// As [`c_label`].
    ///
    /// # Safety
    /// `text` is null or ends in a zero byte.
    #[inline(always)]
    pub unsafe fn label(&mut self, text: *const c_char) -> LabelId {
        let mixed =
            (text as u64 ^ u64::from(self.last.0) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let guess = &mut self.entries[(mixed >> 53) as usize];
        if let Some((id, known)) = entry_at(guess.wrapping_sub(1))
            && !text.is_null()
            // SAFETY: `known` came from a C string and so has no zero byte. If the comparison gets to its
            // end, `text` is at least as long, and has a byte after that.
            && unsafe { libc::strncmp(text, known.as_ptr().cast(), known.len()) == 0 && *text.add(known.len()) == 0 }
        {
            self.last = id;
        } else {
            // SAFETY: by the caller's word.
            (self.last, *guess) = unsafe { look_up(text) };
        }
        self.last
    }
}

/// The id of a C string, and what a guess at it would hold.
///
/// # Safety
/// `text` is null or ends in a zero byte.
#[inline(never)]
unsafe fn look_up(text: *const c_char) -> (LabelId, u32) {
    if text.is_null() {
        return (LabelId::NONE, 0);
    }
    // SAFETY: by the caller's word, there are that many bytes.
    let text =
        unsafe { std::slice::from_raw_parts(text.cast(), libc::strnlen(text, MAX_LABEL + 1)) };
    find(text).map_or_else(|_| (label(text), 0), |(id, offset)| (id, offset + 1))
}

/// The id and the text of the entry at `offset` in the log.
#[inline(always)]
fn entry_at(offset: u32) -> Option<(LabelId, &'static [u8])> {
    let (head, rest) = log::entries().get(offset as usize..)?.split_first_chunk::<ENTRY_HEAD>()?;
    let head = u64::from_le_bytes(*head);
    Some((LabelId((head >> 16) as u16), rest.get(..(head >> 32) as usize)?))
}

/// What is kept of `text`, and what is put after it.
#[inline(always)]
fn kept(text: &[u8]) -> (&[u8], &[u8]) {
    if text.len() > MAX_LABEL { (&text[..MAX_LABEL], CUT) } else { (text, &[]) }
}

/// The id of `text` and its offset in the log; or else the free place for it, and its tag.
#[inline(always)]
fn find(text: &[u8]) -> Result<(LabelId, u32), (usize, u32)> {
    let (text, cut) = kept(text);
    let mut hasher = foldhash::fast::FixedState::default().build_hasher();
    hasher.write(text);
    let hash = hasher.finish();
    let (mut place, tag) = (hash as usize % PLACES, ((hash >> 32) as u32 | 1 << 31) & !OFFSET_BITS);
    loop {
        let held = TABLE[place].load(Acquire);
        if held == 0 {
            return Err((place, tag));
        }
        if held & !OFFSET_BITS == tag
            && let Some((id, known)) = entry_at(held & OFFSET_BITS)
            && known.len() == text.len() + cut.len()
            && known.starts_with(text)
        {
            return Ok((id, held & OFFSET_BITS));
        }
        place = (place + 1) % PLACES;
    }
}

#[cold]
fn define(text: &[u8], own: bool) -> LabelId {
    let defined = host::cold(|| {
        let mut log = log::lock();
        let (place, tag) = match find(text) {
            Ok((id, _)) => return Some(id),
            Err(free) => free,
        };
        let (text, cut) = kept(text);
        let (id, offset) = log.append(Table::Label, &[text, cut], own)?;
        TABLE[place].store(tag | offset as u32, Release);
        Some(LabelId(id))
    });
    defined.flatten().unwrap_or(LabelId::OVERFLOW)
}
