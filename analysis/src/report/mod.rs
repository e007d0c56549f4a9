//! Where the time and memory went, from one replay.
//!
//! ```text
//!                ┌▶ EventFilter ─▶ Profiler      time by name, and the call tree
//! window, ranks ─┼▶ ThreadReader ─┬▶ Jobs        efficiency and the breakdown; waits across ranks
//!                ├▶ CodeReader ───┘              serial code, and the time outside any span
//!                ├▶ SampleReader, UsageReader    functions and lines; CPU time, memory and I/O
//!                └▶ DataReader                   memory, transfers, mappings, devices
//! ```
//!
//! Each process has its own readers. Their results are added to the [`Report`] when the process ends. Only
//! sums and maxima are used, so the order in which processes end does not matter. The MPI calls are kept
//! until all processes have ended.
//!
//! The filters apply only to the profile: without its barriers, a waiting thread would look busy.

mod barriers;
mod binding;
pub(crate) mod breakdown;
mod budget;
mod code;
mod communication;
mod cost;
mod coverage;
mod data;
mod efficiency;
mod findings;
mod gpu_wait;
mod histogram;
mod mapping;
mod memory;
mod operation;
mod output;
mod over_time;
mod pauses;
mod profile;
mod ranks;
mod read;
mod results;
mod samples;
mod subtrees;
mod summing;
#[cfg(test)]
mod tests;
mod thread_state;
mod thread_time;
mod threads;
mod totals;
mod transfers;
mod tree;
mod usage;

pub(crate) use self::totals::RunTotals;
pub use read::Extra;
pub use results::Report;
