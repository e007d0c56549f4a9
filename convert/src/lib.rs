//! The `otrace` command: starts recordings, and reads them back.
//!
//! The command line is the stable interface. This library exists for the project's own benchmarks and
//! tests, and its items may change in any release.

mod cli;
#[doc(hidden)]
pub mod export;
mod launch;
#[allow(dead_code, unused_imports)]
mod symbols;
#[doc(hidden)]
pub mod view;

#[doc(hidden)]
pub mod overview;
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
