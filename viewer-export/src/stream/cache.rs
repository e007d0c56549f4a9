//! A cache of encoded names, since a batch uses a few names many times.

const ENTRIES: usize = 1024;

/// A direct-mapped cache. Keys with the same low bits displace each other.
pub(crate) struct DirectCache<T>(Box<[(u64, T); ENTRIES]>);

impl<T: Copy> DirectCache<T> {
    pub fn new(blank: T) -> Self {
        Self(Box::new([(u64::MAX, blank); ENTRIES]))
    }

    /// What `make` gave for this key before, or else gives now. The key must not be `u64::MAX`.
    #[inline(always)]
    pub fn get(&mut self, key: u64, make: impl FnOnce() -> T) -> &T {
        let entry = &mut self.0[key as usize % ENTRIES];
        if entry.0 != key {
            std::hint::cold_path();
            *entry = (key, make());
        }
        &entry.1
    }
}
