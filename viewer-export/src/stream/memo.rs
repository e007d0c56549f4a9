//! Remembering what was encoded, since a batch uses a few names many times.

const SLOTS: usize = 1024;

/// A cache of fixed size. Keys with the same low bits displace each other.
pub(crate) struct Memo<T>(Box<[(u64, T); SLOTS]>);

impl<T: Copy> Memo<T> {
    pub fn new(blank: T) -> Self {
        Self(Box::new([(u64::MAX, blank); SLOTS]))
    }

    /// What `make` gave for this key before, or else gives now. The key is not `u64::MAX`.
    #[inline(always)]
    pub fn get(&mut self, key: u64, make: impl FnOnce() -> T) -> &T {
        let slot = &mut self.0[key as usize % SLOTS];
        if slot.0 != key {
            fill(slot, key, make);
        }
        &slot.1
    }
}

#[cold]
#[inline(never)]
fn fill<T>(slot: &mut (u64, T), key: u64, make: impl FnOnce() -> T) {
    *slot = (key, make());
}
