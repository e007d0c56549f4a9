//! Remembering what was encoded, since a batch uses a few names many times.

const SLOTS: usize = 1024;

/// A cache of fixed size. Keys with the same low bits displace each other.
pub(crate) struct Memo<T>(Box<[([u64; 2], T); SLOTS]>);

impl<T: Copy> Memo<T> {
    pub fn new(blank: T) -> Self {
        Self(Box::new([([u64::MAX; 2], blank); SLOTS]))
    }

    /// What `make` gave for this key before, or else gives now. The key is not `u64::MAX`.
    #[inline(always)]
    pub fn get(&mut self, key: u64, make: impl FnOnce() -> T) -> &T {
        self.get_for(key, 0, make)
    }

    /// The same for a key in two parts.
    #[inline(always)]
    pub fn get_for(&mut self, key: u64, variety: u64, make: impl FnOnce() -> T) -> &T {
        let place = key ^ variety.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54;
        let slot = &mut self.0[place as usize % SLOTS];
        if slot.0[0] != key || slot.0[1] != variety {
            std::hint::cold_path();
            *slot = ([key, variety], make());
        }
        &slot.1
    }
}
