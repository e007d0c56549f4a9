//! The events with which a thread leaves a region, for one reading of the clock.
//!
//! None of the program's code runs between the end of the closing barrier and that of the implicit task, nor from there
//! to the region's end. So the primary thread writes all three together. A worker reports its two only as it wakes for
//! its next region, while the team waits for it, and readers give them the time of the region's end. So it writes them
//! with its next begin.

use otrace_format::record::omp::sync;
use otrace_format::record::{ImplicitEnd, ParallelEnd, Record, SyncEnd};

use crate::writer::Writer;

// The values of `Writer::region_ends`.
const OTHER: u8 = 0;
/// The thread has begun an implicit task, and no region inside it.
const IN_TASK: u8 = 1;
/// Its last record ends a closing barrier.
const HAS_JOINED: u8 = 2;
/// It has yet to write the end of its closing barrier.
const OWES_BARRIER: u8 = 3;
/// It has yet to write that, and the end of its implicit task.
const OWES_BOTH: u8 = 4;

const BARRIER_END: SyncEnd = SyncEnd { kind: sync::BARRIER_PARALLEL };

#[inline(always)]
pub fn end_closing_barrier(writer: &mut Writer) {
    if writer.region_ends == IN_TASK {
        writer.region_ends = OWES_BARRIER;
    } else {
        writer.region_ends = HAS_JOINED;
        writer.write(BARRIER_END);
    }
}

#[inline(always)]
pub fn end_implicit_task(writer: &mut Writer) {
    match std::mem::replace(&mut writer.region_ends, OTHER) {
        OWES_BARRIER => writer.region_ends = OWES_BOTH,
        HAS_JOINED => writer.write_tied(ImplicitEnd {}),
        _ => writer.write(ImplicitEnd {}),
    }
}

/// Writes the ends that the thread owes, and then `record`.
#[inline(always)]
fn settle_before(writer: &mut Writer, record: impl Record) {
    if std::mem::replace(&mut writer.region_ends, OTHER) == OWES_BOTH {
        writer.write(BARRIER_END);
        writer.write_tied(ImplicitEnd {});
        writer.write_tied(record);
    } else {
        writer.write(record);
    }
}

#[inline(always)]
pub fn end_region(writer: &mut Writer) {
    settle_before(writer, ParallelEnd {});
}

/// Writes the `begin` of an implicit or initial task.
#[inline(always)]
pub fn begin_task(writer: &mut Writer, begin: impl Record, is_initial: bool) {
    settle_before(writer, begin);
    writer.region_ends = if is_initial { OTHER } else { IN_TASK };
}
