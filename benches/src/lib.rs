//! What the benchmarks share.

pub mod records;
pub mod timeline;
