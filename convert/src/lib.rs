//! The `otrace` command: starts recordings, and reads them back.
//!
//! The command line is the stable interface. This library exists for the project's own benchmarks and
//! tests, and its items may change in any release.

mod cli;
mod diff;
mod dump;
#[doc(hidden)]
pub mod export;
#[doc(hidden)]
pub mod info;
mod launch;
mod progress;
mod replay;
#[doc(hidden)]
pub mod run;
mod symbols;
#[doc(hidden)]
pub mod view;

#[doc(hidden)]
pub mod overview;
#[doc(hidden)]
pub mod report;
mod scale;
#[doc(hidden)]
pub mod select;
#[doc(hidden)]
pub mod source;
mod sweep;
#[cfg(test)]
mod synthetic;
#[doc(hidden)]
pub mod terminal;

pub use cli::main;
