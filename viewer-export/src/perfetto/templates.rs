//! The bytes that all packets of one name and phase share, kept from batch to batch.
//!
//! ```text
//! 0a LENGTH 40 TIME │ 50 SEQUENCE │ 5a LENGTH 48 TYPE 50 NAME 18 CATEGORY … small arguments, arrow │ other details
//!                   └──────────────────────────── the template ────────────────────────────────────┘
//! ```

use otrace_timeline::{Detail, Event, FlowId, ProcessId};
use prost::encoding::WireType::{LengthDelimited, Varint};

use super::proto::{TRACE_PACKET, packet};
use super::sequence::SequenceId;
use super::wire::{MAX_VARINT, tag, varint_into};

const ENTRIES: usize = 1024;

/// The size of the longest template, which has 36 bytes, two arguments of 10 and an arrow of 10.
const TEMPLATE: usize = 72;

/// Most templates fit in this many bytes.
const SHORT: usize = 32;

/// The room that writing a packet needs.
pub(super) const PACKET: usize = 3 + MAX_VARINT + TEMPLATE;

/// Details that seldom differ between the events of one name, such as a kernel's kind and backend, and so are part
/// of its template: at most two small arguments and one arrow.
#[derive(Clone, Copy, Default)]
pub(super) struct SmallDetails {
    /// The arguments, and in the top bit whether there is an arrow.
    packed: u64,
    pub arrow: FlowId,
}

impl SmallDetails {
    const ARROW: u64 = 1 << 63;

    /// `None` if `details` are more than that.
    #[inline(always)]
    pub fn of(details: &[Detail]) -> Option<Self> {
        let (mut arguments, mut has_arrow, mut arrow) = (0, 0, FlowId(0));
        for detail in details {
            let (variant, arg, value) = match *detail {
                Detail::Text(arg, text) => (1, arg, text.0.into()),
                Detail::Number(arg, number) => (2, arg, number as u64),
                Detail::Flag(arg) => (3, arg, 0),
                Detail::Team(_) | Detail::Task(_) | Detail::TaskComplete | Detail::Lock { .. } => {
                    continue;
                }
                Detail::FlowOut(flow) | Detail::FlowIn(flow) if has_arrow == 0 => {
                    (has_arrow, arrow) = (Self::ARROW, flow);
                    continue;
                }
                _ => return None,
            };
            if value >= 1 << 22 || arguments >= 1 << 31 {
                return None;
            }
            arguments = arguments << 31 | value << 9 | (arg as u64) << 2 | variant;
        }
        Some(Self { packed: arguments | has_arrow, arrow })
    }

    #[inline(always)]
    pub fn has_arrow(self) -> bool {
        self.packed & Self::ARROW != 0
    }
}

#[derive(Clone, Copy)]
pub(super) struct Template {
    /// The name and phase.
    kind: u64,
    small_details: u64,
    /// The turn in which it was last used. It has that turn's sequence.
    turn: u64,
    process: ProcessId,
    len: u8,
    /// The length of the part after the sequence.
    event_len: u8,
    bytes: [u8; TEMPLATE],
}

impl Template {
    /// Writes the packet of an event that has no other details, and returns its length.
    #[inline(always)]
    pub fn write(&self, elapsed: u64, room: &mut [u8; PACKET]) -> usize {
        let digits = varint_into(elapsed, &mut room[3..]).min(MAX_VARINT);
        let len = 1 + digits + usize::from(self.len);
        room[0] = tag(TRACE_PACKET, LengthDelimited) as u8;
        room[1] = len as u8;
        room[2] = tag(packet::TIMESTAMP, Varint) as u8;
        room[3 + digits..][..SHORT].copy_from_slice(&self.bytes[..SHORT]);
        if usize::from(self.len) > SHORT {
            room[3 + digits..][SHORT..TEMPLATE].copy_from_slice(&self.bytes[SHORT..]);
        }
        2 + len
    }

    /// The distance from the length byte of its `TrackEvent` to its end.
    pub fn distance_to_length(&self) -> usize {
        usize::from(self.event_len) - 1
    }
}

/// A direct-mapped cache. A *turn* is one track's events in one batch.
pub(super) struct PacketTemplates {
    entries: Box<[Template; ENTRIES]>,
    turn: u64,
    process: ProcessId,
    /// The turn's sequence, as the field of a packet, and that field's length.
    sequence: ([u8; 1 + MAX_VARINT], usize),
}

impl Default for PacketTemplates {
    fn default() -> Self {
        let (process, bytes) = (ProcessId(0), [0; TEMPLATE]);
        let none = Template {
            kind: u64::MAX,
            small_details: 0,
            turn: 0,
            process,
            len: 0,
            event_len: 0,
            bytes,
        };
        Self { entries: Box::new([none; ENTRIES]), turn: 0, process, sequence: Default::default() }
    }
}

#[inline(always)]
fn place(event: &Event, small: SmallDetails) -> (u64, usize) {
    let kind = u64::from(event.name.0) << 2 | event.phase as u64;
    (kind, (kind ^ small.packed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54) as usize % ENTRIES)
}

impl PacketTemplates {
    pub fn begin_turn(&mut self, process: ProcessId, sequence: SequenceId) {
        let (field, len) = &mut self.sequence;
        field[0] = tag(packet::SEQUENCE_ID, Varint) as u8;
        *len = 1 + varint_into(sequence.0.into(), &mut field[1..]);
        (self.turn, self.process) = (self.turn + 1, process);
    }

    /// The event's template, if it has been used in this turn.
    #[inline(always)]
    pub fn get(&self, event: &Event, small: SmallDetails) -> Option<&Template> {
        let (kind, index) = place(event, small);
        let it = &self.entries[index];
        ((it.kind ^ kind) | (it.small_details ^ small.packed) | (it.turn ^ self.turn) == 0)
            .then_some(it)
    }

    /// Makes the event's template ready for this turn. If it is new, `make` gives its `TrackEvent` field.
    pub fn prepare<'a>(
        &mut self,
        event: &Event,
        small: SmallDetails,
        make: impl FnOnce() -> &'a [u8],
    ) -> &Template {
        let (kind, index) = place(event, small);
        let (it, (sequence, start)) = (&mut self.entries[index], self.sequence);
        if (it.kind, it.small_details, it.process) != (kind, small.packed, self.process) {
            let field = make();
            it.bytes[start..][..field.len()].copy_from_slice(field);
            (it.kind, it.small_details, it.process) = (kind, small.packed, self.process);
            it.event_len = field.len() as u8;
        } else if usize::from(it.len - it.event_len) != start {
            it.bytes.copy_within(usize::from(it.len - it.event_len)..it.len.into(), start);
        }
        it.bytes.iter_mut().zip(&sequence[..start]).for_each(|(byte, new)| *byte = *new);
        (it.len, it.turn) = (start as u8 + it.event_len, self.turn);
        it
    }
}
