//! The ring: one producer, one consumer, no lock.
//!
//! `head` and `tail` count slots from the ring's first and never wrap. The slots from `tail` to `head`
//! are committed and not yet in the trace, which is all that someone needs to know who finds the ring
//! after its process has died.

#[cfg(not(loom))]
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

#[cfg(loom)]
use loom::sync::atomic::AtomicU64;

use crate::record::Slot;

/// The number of the ring that carries pauses and the stop. Threads' rings follow it.
pub const CONTROL_RING: u16 = 0;

/// The most rings that a process can have: ids have twelve bits for the number.
pub const MAX_RINGS: usize = 1 << 12;

/// How far ahead of its writing a thread asks for the ring's cache lines.
const PREFETCH_SLOTS: usize = 64;

#[inline(always)]
#[allow(unsafe_code, unused_variables)]
fn prefetch_to_write<T>(place: *const T) {
    // SAFETY: it is a hint, which reads nothing and cannot fault.
    #[cfg(all(target_arch = "x86_64", not(loom)))]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) place, options(nostack, preserves_flags, readonly));
    }
}

/// A ring's shared state.
#[derive(Clone, Copy)]
pub struct Ring<'a> {
    /// The position after the last committed record. Only the producer stores to it.
    pub head: &'a AtomicU64,
    /// The position of the first record that is not in the trace. Only the consumer stores to it.
    pub tail: &'a AtomicU64,
    /// A power of two of slots.
    pub slots: &'a [[AtomicU64; 2]],
}

impl Ring<'_> {
    /// The position up to which there are records to read.
    pub fn committed(&self) -> u64 {
        // Acquire: the producer's stores to the slots happen before our loads from them.
        self.head.load(Acquire)
    }

    /// The position from which there are records to read.
    pub fn consumed(&self) -> u64 {
        // Acquire, for the producer: the consumer's loads happen before the slots are overwritten.
        self.tail.load(Acquire)
    }

    /// Appends to `out` the `count` committed slots from position `from`.
    pub fn copy(&self, from: u64, count: usize, out: &mut Vec<Slot>) {
        let (wrapped, first) = self.slots.split_at(from as usize & (self.slots.len() - 1));
        let first = &first[..count.min(first.len())];
        for part in [first, &wrapped[..count - first.len()]] {
            #[cfg(loom)]
            out.extend(
                part.iter().map(|[stamp, fields]| [stamp.load(Relaxed), fields.load(Relaxed)]),
            );
            #[cfg(not(loom))]
            #[allow(unsafe_code, reason = "atomic loads cannot be made as wide as a plain copy")]
            // SAFETY: an `AtomicU64` is laid out as a `u64`, and nobody stores to committed slots until
            // they are released.
            out.extend_from_slice(unsafe {
                std::slice::from_raw_parts(part.as_ptr().cast(), part.len())
            });
        }
    }

    /// Gives the slots before `position` back to the producer.
    pub fn release(&self, position: u64) {
        self.tail.store(position, Release);
    }
}

/// The writing end of a ring.
pub struct Producer<'a> {
    ring: Ring<'a>,
    /// Our copy of `head`, so that writing never loads a line that the consumer reads.
    position: u64,
}

impl<'a> Producer<'a> {
    /// Takes up writing where the ring's last producer left off.
    pub fn new(ring: Ring<'a>) -> Self {
        Self { ring, position: ring.committed() }
    }

    /// The position of the next record.
    #[inline(always)]
    pub fn position(&self) -> u64 {
        self.position
    }

    /// How many slots can be written now.
    pub fn room(&self) -> u64 {
        self.ring.slots.len() as u64 - (self.position - self.ring.consumed())
    }

    /// Writes and commits one record, for which the caller has seen [`room`](Self::room).
    #[inline(always)]
    pub fn push(&mut self, record: &[Slot]) {
        let Ring { head, slots, .. } = self.ring;
        let mut position = self.position;
        for words in record {
            if let Some(slot) = slots.get(position as usize & slots.len().wrapping_sub(1)) {
                slot[0].store(words[0], Relaxed);
                slot[1].store(words[1], Relaxed);
            }
            position = position.wrapping_add(1);
        }
        self.position = position;
        // The drain's core has read these lines since they were written, and a store that has to fetch its
        // line back holds up all the program's stores behind it.
        let ahead = (position as usize).wrapping_add(PREFETCH_SLOTS) & slots.len().wrapping_sub(1);
        prefetch_to_write(slots.as_ptr().wrapping_add(ahead));
        // Release: whoever sees the new head sees the whole record.
        head.store(position, Release);
    }
}
