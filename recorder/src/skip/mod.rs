//! Skipping records at their source, in a pause and while `--budget` leaves a stretch of the run out.
//!
//! ```text
//! record ─▶ gate ─▶ shortcut ─▶ pace: time to switch? ─▶ counts ─▶ unwritten ─▶ dropped, or the ring
//! ```
//!
//! Such a stretch holds for the whole process, and the replay hides it. A thread then reads no clock and writes
//! nothing for a span that begins and ends within the stretch. It keeps the begin aside, and writes it only if the
//! span is still open when the stretch ends, or when the drain asks.
//!
//! A thread whose [`Gate`] is not active pays nothing for any of this.

mod counts;
mod gate;
mod mode;
mod pace;
mod shortcut;
mod skipper;
mod unwritten;

pub use self::gate::{GRACE, Gate};
pub use self::mode::{Mode, ModeClock};
pub use self::pace::{EventCost, forget_debt, is_resume_overdue};
pub use self::shortcut::Shortcut;
pub use self::skipper::Skipper;
