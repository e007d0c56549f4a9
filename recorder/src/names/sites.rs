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

/// What a place holds after its site's library is unloaded: an id, with an address that none has.
const FORGOTTEN: u64 = 1;

/// The id of the return address `address`, which is defined if it is new.
#[inline(always)]
pub fn site(address: *const c_void) -> SiteId {
    if address.is_null() {
        return SiteId::NONE;
    }
    find(address as u64).unwrap_or_else(|_| define(address as u64))
}

/// The id of `address`, or else the free place for it.
#[inline(always)]
fn find(address: u64) -> Result<SiteId, usize> {
    let mut place = (address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as usize;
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
