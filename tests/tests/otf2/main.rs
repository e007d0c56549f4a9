//! The OTF2 writer, given timelines that are written out here, and read back by OTF2's own readers.

mod events;
mod replacing;
mod scale;
mod sketch;
