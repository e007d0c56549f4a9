//! What the recorder hears from real runtimes, as Perfetto finds it in the converted trace.

mod cases;
mod constructs;
mod control;
mod hot_path;
mod kokkos;
mod metadata;
mod offload;
mod stand_ins;
mod traced;
