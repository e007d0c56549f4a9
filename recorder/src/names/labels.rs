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
    find(text).unwrap_or_else(|_| {
        if log::is_full(Table::Label) { LabelId::OVERFLOW } else { define(text, false) }
    })
}

/// The same for one of the recorder's own few texts, for which room is kept.
pub fn own_label(text: &[u8]) -> LabelId {
    find(text).unwrap_or_else(|_| define(text, true))
}

/// The id of a C string, of which no more is read than is kept.
///
/// # Safety
/// `text` is null or ends in a zero byte.
#[inline(always)]
pub unsafe fn c_label(text: *const c_char) -> LabelId {
    if text.is_null() {
        return LabelId::NONE;
    }
    // SAFETY: by the caller's word, there are that many bytes.
    label(unsafe { std::slice::from_raw_parts(text.cast(), libc::strnlen(text, MAX_LABEL + 1)) })
}

/// What is kept of `text`, and what is put after it.
#[inline(always)]
fn kept(text: &[u8]) -> (&[u8], &[u8]) {
    if text.len() > MAX_LABEL { (&text[..MAX_LABEL], CUT) } else { (text, &[]) }
}

/// The id of `text`; or else the free place for it, and its tag.
#[inline(always)]
fn find(text: &[u8]) -> Result<LabelId, (usize, u32)> {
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
            && let Some(entry) = log::entries().get((held & OFFSET_BITS) as usize..)
            && let Some((head, body)) = entry.split_first_chunk::<ENTRY_HEAD>()
            && (u64::from_le_bytes(*head) >> 32) as usize == text.len() + cut.len()
            && body.starts_with(text)
        {
            return Ok(LabelId(u16::from_le_bytes([head[2], head[3]])));
        }
        place = (place + 1) % PLACES;
    }
}

#[cold]
fn define(text: &[u8], own: bool) -> LabelId {
    let defined = host::cold(|| {
        let mut log = log::lock();
        let (place, tag) = match find(text) {
            Ok(id) => return Some(id),
            Err(free) => free,
        };
        let (text, cut) = kept(text);
        let (id, offset) = log.append(Table::Label, &[text, cut], own)?;
        TABLE[place].store(tag | offset as u32, Release);
        Some(LabelId(id))
    });
    defined.flatten().unwrap_or(LabelId::OVERFLOW)
}
