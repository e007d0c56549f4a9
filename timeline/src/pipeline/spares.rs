//! Buffers and tables that one job leaves for a later one.

use std::sync::{Arc, Mutex, MutexGuard};

/// A shared stock. Filling a new buffer costs twice as much as filling a used one, since its pages must be faulted in.
pub struct Spares<T>(Arc<Mutex<Vec<T>>>);

impl<T> Default for Spares<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Spares<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Spares<T> {
    fn lock(&self) -> MutexGuard<'_, Vec<T>> {
        self.0.lock().expect("nothing panics under the lock")
    }

    /// The latest spare, or else a new one.
    pub fn take(&self) -> T
    where
        T: Default,
    {
        let spare = self.lock().pop();
        spare.unwrap_or_default()
    }

    /// Adds one.
    pub fn put(&self, spare: T) {
        self.lock().push(spare);
    }

    /// Removes them all.
    pub fn take_all(&self) -> Vec<T> {
        std::mem::take(&mut self.lock())
    }
}
