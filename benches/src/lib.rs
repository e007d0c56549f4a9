//! What the benchmarks share.

pub mod timeline;
