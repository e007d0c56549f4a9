//! Turns what rings hold into chunks and segments. It does no I/O, so the drain and the salvage share it.

mod live;
mod names;
mod pauses;
mod sift;
mod watch;

use zerocopy::IntoBytes;

use self::live::Live;
use self::names::Names;
use self::pauses::Pauses;
use self::watch::Watch;
use crate::chunk::{Checkpoint, Header, kind};
use crate::codec::{Codec, MAX_CHUNK_SLOTS};
use crate::identity::Identity;
use crate::record::{MAX_SLOTS, Raw, Slot, Ticks};
use crate::ring::CONTROL_RING;

pub use self::live::MAX_LIVE;

/// What is learnt from the records of every ring.
#[derive(Default)]
struct Shared {
    names: Names,
    live: Live,
    pauses: Pauses,
    /// Copies of the `Thread` records of the chunk in hand.
    threads: Vec<Slot>,
    /// Locks and sections that a thread let go of without having taken them.
    strays: Vec<watch::HoldKey>,
    extra_pops: u64,
}

/// Makes one process's chunks.
pub struct Packer {
    identity: Identity,
    segment: u32,
    codec: Codec,
    shared: Shared,
    sieve: sift::Sieve,
    rings: Vec<Watch>,
    kept: Vec<Slot>,
}

impl Packer {
    /// A packer whose first segment will follow number `previous`. The recorder's follows 0.
    pub fn new(identity: Identity, previous: u32) -> Self {
        let (codec, shared, sieve) = Default::default();
        Self {
            identity,
            segment: previous,
            codec,
            shared,
            sieve,
            rings: Vec::new(),
            kept: Vec::new(),
        }
    }

    fn header(&self, kind: u8) -> Header {
        Header { kind, segment: self.segment, ..Header::default() }
    }

    /// Whether more memory was in use at some point than a segment can list.
    pub fn lost_track_of_memory(&self) -> bool {
        self.shared.live.overflowed
    }

    /// Starts a segment, with all that a reader needs who starts there. `log` is the dictionary's.
    pub fn begin_segment(&mut self, checkpoint: &Checkpoint, log: &[u8], out: &mut Vec<u8>) {
        self.segment += 1;
        self.header(kind::SEGMENT).append(out, |_, body| self.identity.encode(body));
        self.append_checkpoint(checkpoint, out);

        let live = self.shared.live.records();
        self.shared.names.forget();
        for slots in self.rings.iter().map(Watch::open).chain([live.as_slice()]) {
            Raw::all(slots).for_each(|record| self.shared.names.note(record));
        }
        self.definitions(log, out);

        let threads: Vec<Slot> = self.rings.iter().flat_map(Watch::thread).collect();
        self.append_copies(self.header(kind::THREADS), &threads, out);
        self.append_copies(self.header(kind::LIVE), &live, out);
        for (ring, watch) in self.rings.iter().enumerate() {
            let (ring, stream, first) = (ring as u16, watch.stream(), watch.position);
            let header =
                Header { ring, stream, first, to: watch.latest, ..self.header(kind::OPEN) };
            header.append(out, |header, body| {
                header.records = self.codec.encode(watch.open(), body) as u16
            });
        }
    }

    fn append_copies(&mut self, header: Header, slots: &[Slot], out: &mut Vec<u8>) {
        // Both kinds of copy take two slots, so these pieces hold whole records.
        for piece in slots.chunks(MAX_CHUNK_SLOTS) {
            header
                .append(out, |header, body| header.records = self.codec.encode(piece, body) as u16);
        }
    }

    /// Packs the whole records at the start of `slots`, which are from position `first` of `ring`, and
    /// returns how many slots that was.
    ///
    /// Give it the control ring's records first: it leaves out what it knows to lie within a pause.
    pub fn records(
        &mut self,
        ring: u16,
        first: u64,
        slots: &[Slot],
        log: &[u8],
        out: &mut Vec<u8>,
    ) -> usize {
        let index = usize::from(ring);
        if self.rings.len() <= index {
            self.rings.resize_with(index + 1, Watch::default);
        }
        let header = Header {
            ring,
            first,
            stream: self.rings[index].stream(),
            ..self.header(kind::RECORDS)
        };
        let slots = &slots[..slots.len().min(MAX_CHUNK_SLOTS)];
        let seen = self.rings[index].follow(
            slots,
            ring != CONTROL_RING,
            &mut self.shared,
            &mut self.sieve,
            &mut self.kept,
        );
        self.rings[index].position = first + seen.covered as u64;
        for key in self.shared.strays.drain(..) {
            self.rings.iter_mut().any(|watch| watch.let_go(key));
        }

        if !seen.thinned {
            self.shared.names.note_all(&slots[..seen.covered], log);
        }
        self.definitions(log, out);
        let threads = std::mem::take(&mut self.shared.threads);
        self.append_copies(self.header(kind::THREADS), &threads, out);
        let slots = if seen.thinned { &self.kept } else { &slots[..seen.covered] };
        let header =
            Header { covered: seen.covered as u16, from: seen.from, to: seen.to, ..header };
        header.append(out, |header, body| header.records = self.codec.encode(slots, body) as u16);
        seen.covered
    }

    fn definitions(&mut self, log: &[u8], out: &mut Vec<u8>) {
        let header = self.header(kind::DEFINITIONS);
        self.shared.names.flush(log, |entries| {
            header.append(out, |_, body| {
                body.extend(lz4_flex::block::compress_prepend_size(entries))
            });
        });
    }

    /// Adds a second copy of the identity and of the segment's definitions.
    pub fn repeat_names(&mut self, log: &[u8], out: &mut Vec<u8>) {
        self.header(kind::SEGMENT).append(out, |_, body| self.identity.encode(body));
        self.shared.names.owe_again();
        self.definitions(log, out);
    }

    /// Adds a checkpoint, and any modules and facts that are new.
    pub fn checkpoint(&mut self, checkpoint: &Checkpoint, log: &[u8], out: &mut Vec<u8>) {
        self.definitions(log, out);
        if checkpoint.ending != 0 {
            // With each ring's final position, a reader can tell if its last chunk is lost.
            for (ring, watch) in self.rings.iter().enumerate() {
                let (from, to, first) = (watch.latest, watch.latest, watch.position);
                let header = Header {
                    ring: ring as u16,
                    stream: watch.stream(),
                    first,
                    from,
                    to,
                    ..self.header(kind::RECORDS)
                };
                header.append(out, |_, body| {
                    self.codec.encode(&[], body);
                });
            }
        }
        self.append_checkpoint(checkpoint, out);
        self.shared.live.settle(checkpoint.horizon);
        self.shared.pauses.settle(checkpoint.horizon);
    }

    /// Adds a checkpoint and nothing else, for when there is room for no more.
    pub fn append_checkpoint(&self, checkpoint: &Checkpoint, out: &mut Vec<u8>) {
        let header =
            Header { from: Ticks(0), to: checkpoint.horizon, ..self.header(kind::CHECKPOINT) };
        // The salvage does not know what was open when it took over.
        let extra_pops =
            if self.segment == crate::salvage::SEGMENT { 0 } else { self.shared.extra_pops };
        let checkpoint = Checkpoint { extra_pops, ..*checkpoint };
        header.append(out, |_, body| body.extend_from_slice(checkpoint.as_bytes()));
    }
}

// What a ring has open fits one chunk: frames are at most three slots, holds two.
const _: () =
    assert!(3 * crate::nesting::MAX_FRAMES + 2 * watch::MAX_HOLDS + MAX_SLOTS <= MAX_CHUNK_SLOTS);
