//! Code addresses to ids.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use otrace_format::dictionary::{Site, Table};
use otrace_format::record::SiteId;
use zerocopy::IntoBytes;

use super::log;
use crate::host;

/// More than twice the most sites, so that a probe always ends.
const PLACES: usize = 1 << 16;

/// A place holds 0, or an address above an id.
static TABLE: [AtomicU64; PLACES] = [const { AtomicU64::new(0) }; PLACES];

/// What a place holds after its site's library is unloaded: an address that none has.
const FORGOTTEN: u64 = u64::MAX;

/// The id of the return address `address`, which is defined if it is new.
#[inline(always)]
pub fn site(address: *const c_void) -> SiteId {
    ready_site(address).unwrap_or_else(|| search(address as u64))
}

/// The same if one look finds it, as it nearly always does. A caller that then makes no call saves no registers.
#[inline(always)]
pub fn ready_site(address: *const c_void) -> Option<SiteId> {
    // An empty place is just what a null address would hold.
    let id = TABLE[first_place(address as u64)].load(Acquire) ^ (address as u64) << 16;
    u16::try_from(id).ok().map(SiteId)
}

#[inline(always)]
fn first_place(address: u64) -> usize {
    ((address as u32).wrapping_mul(0x9e37_79b9) >> 16) as usize
}

#[cold]
#[inline(never)]
fn search(address: u64) -> SiteId {
    if address == 0 {
        return SiteId::NONE;
    }
    find(address).unwrap_or_else(|_| define(address))
}

/// The id of `address`, or else the free place for it.
fn find(address: u64) -> Result<SiteId, usize> {
    let mut place = first_place(address);
    loop {
        let held = TABLE[place % PLACES].load(Acquire);
        if held & !0xffff == address << 16 {
            return Ok(SiteId(held as u16));
        }
        if held == 0 {
            return Err(place % PLACES);
        }
        place += 1;
    }
}

#[cold]
fn define(address: u64) -> SiteId {
    if log::is_full(Table::Site) {
        return SiteId::NONE;
    }
    let defined = host::cold(|| {
        let mut log = log::lock();
        let place = match find(address) {
            Ok(id) => return Some(id),
            Err(place) => place,
        };
        let (module, bias) = log.module_of(address).unwrap_or_default();
        let site = Site { module, offset: address.wrapping_sub(bias) };
        let (id, _) = log.append(Table::Site, &[site.as_bytes()], false)?;
        TABLE[place].store(address << 16 | u64::from(id), Release);
        Some(SiteId(id))
    });
    defined.flatten().unwrap_or(SiteId::NONE)
}

/// Forgets the sites in `code`, where another library may soon be loaded.
pub(super) fn forget(code: Range<u64>) {
    for place in TABLE.iter().filter(|place| code.contains(&(place.load(Relaxed) >> 16))) {
        place.store(FORGOTTEN, Relaxed);
    }
}
