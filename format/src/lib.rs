//! Records, rings, the chunk codec and the trace file.

pub mod units;
