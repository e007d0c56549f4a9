//! Encodes each event as a packet. Nearly all of the writer's time is spent here.

use prost::encoding::WireType::{LengthDelimited, Varint};

use super::interning::Interned;
use super::proto::packet;
use super::sequence::{Sequence, SequenceId};
use super::templates::{PACKET, PacketTemplates, SmallDetails};
use super::wire::{MAX_VARINT, close, fixed, number, open, tag, varint_into};
use crate::buffer::Buffer;
use crate::stream::{DirectCache, flow_id};
use otrace_timeline::{Arg, Detail, Event, Nanos, Phase, Process, ProcessId, TrackEvents};

/// `TrackEvent`.
mod event {
    pub const CATEGORY: u32 = 3;
    pub const ANNOTATION: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME: u32 = 10;
    pub const LOCATION: u32 = 34;
    pub const COUNTER_VALUE: u32 = 44;
    pub const FLOW: u32 = 47;
}

/// `DebugAnnotation`.
mod annotation {
    pub const NAME: u32 = 1;
    pub const BOOL: u32 = 2;
    pub const INTEGER: u32 = 4;
    pub const DOUBLE: u32 = 5;
    pub const POINTER: u32 = 7;
    pub const TEXT: u32 = 17;
}

/// How much room is made at a time for packets that are only a template.
const ROOM: usize = 16 << 10;

/// What a job keeps for a later one. The output does not depend on it.
#[derive(Default)]
pub(super) struct PacketEncoder {
    templates: PacketTemplates,
    scratch: Buffer,
}

/// The events of a track that have yet to be encoded.
#[derive(Clone, Copy)]
struct Unencoded<'a> {
    events: &'a [Event],
    details: &'a [Detail],
    /// The time of the event before them.
    time: Nanos,
}

impl PacketEncoder {
    /// Encodes each track's events on its sequence, and returns the interned strings that the packets use.
    pub fn encode<'a>(
        &mut self,
        process: &Process,
        per_track: impl Iterator<Item = (&'a TrackEvents, Sequence)>,
        out: &mut Buffer,
    ) -> Vec<(SequenceId, Interned)> {
        let (sequence, used, noted) = (SequenceId(0), Vec::new(), DirectCache::new(()));
        let mut fields = FieldEncoder { process, sequence, used, noted };
        for (TrackEvents { events, details, .. }, Sequence { id, time }) in per_track {
            fields.sequence = id;
            self.templates.begin_turn(process.id, id);
            let mut rest = Unencoded { events, details, time };
            while !rest.events.is_empty() {
                let len = self.write_known(process.id, &mut rest, out.room(ROOM));
                out.keep(len);
                self.write_next(&mut fields, &mut rest, out);
            }
        }
        fields.used
    }

    /// Writes packets for as long as each is a template that is ready, and returns their length.
    #[inline(never)]
    fn write_known(&self, process: ProcessId, rest: &mut Unencoded<'_>, room: &mut [u8]) -> usize {
        let (Unencoded { mut events, mut details, mut time }, mut len) = (*rest, 0);
        while let ([event, later @ ..], Some(room)) = (events, room[len..].first_chunk_mut()) {
            let elapsed = event.time.since(time);
            if event.details == 0 {
                let Some(template) = self.templates.get(event, SmallDetails::default()) else {
                    break;
                };
                len += template.write(elapsed, room);
            } else {
                let (own, later) = details.split_at(event.details.into());
                let Some(small) = SmallDetails::of(own) else { break };
                let Some(template) = self.templates.get(event, small) else { break };
                let end = template.write(elapsed, room);
                if small.has_arrow() {
                    room[end - 8..end]
                        .copy_from_slice(&flow_id(process, small.arrow).to_le_bytes());
                }
                (len, details) = (len + end, later);
            }
            (events, time) = (later, event.time);
        }
        *rest = Unencoded { events, details, time };
        len
    }

    /// Makes the next event's template ready, and writes its packet if that takes more than the template.
    fn write_next(
        &mut self,
        fields: &mut FieldEncoder<'_>,
        rest: &mut Unencoded<'_>,
        out: &mut Buffer,
    ) {
        while let [event, later @ ..] = rest.events {
            let (details, later_details) = rest.details.split_at(event.details.into());
            let small = SmallDetails::of(details);
            let (shared, key) = small.map_or(Default::default(), |small| (details, small));
            let template = match self.templates.get(event, key) {
                Some(template) => template,
                None => {
                    fields.note_all(event, shared);
                    let (fields, scratch) = (&mut *fields, &mut self.scratch);
                    self.templates
                        .prepare(event, key, move || fields.template(event, (shared, key), scratch))
                }
            };
            if small.is_some() {
                return;
            }
            let (packet_length_at, room) = (out.len() + 1, out.room(PACKET));
            let room = room.first_chunk_mut().expect("it has that size");
            let len = template.write(event.time.since(rest.time), room);
            out.keep(len);
            let event_length_at = out.len() - template.distance_to_length();
            fields.details(details, out);
            close(event_length_at, out);
            close(packet_length_at, out);
            *rest = Unencoded { events: later, details: later_details, time: event.time };
        }
    }
}

/// Writes the fields of `TrackEvent`s, and notes the interned strings that they use.
struct FieldEncoder<'a> {
    process: &'a Process,
    sequence: SequenceId,
    used: Vec<(SequenceId, Interned)>,
    /// Keeps most duplicates out of `used`.
    noted: DirectCache<()>,
}

impl FieldEncoder<'_> {
    /// Notes all that a template uses.
    fn note_all(&mut self, event: &Event, details: &[Detail]) {
        if matches!(event.phase, Phase::Begin | Phase::Instant) {
            self.note((event.name.0, 2), Interned::Name(event.name));
        }
        for detail in details {
            if let Detail::Text(_, text) = *detail {
                self.note((text.0, 1), Interned::Text(text));
            }
            if let Detail::Text(arg, _) | Detail::Number(arg, _) | Detail::Flag(arg) = *detail {
                self.arg_id(arg);
            }
        }
    }

    /// The `TrackEvent` field of a template. It ends with the id of any arrow.
    #[inline(never)]
    fn template<'b>(
        &mut self,
        event: &Event,
        (details, small): (&[Detail], SmallDetails),
        out: &'b mut Buffer,
    ) -> &'b [u8] {
        out.clear();
        let event_start = open(packet::TRACK_EVENT, out);
        let kind = match event.phase {
            Phase::Begin => 1,
            Phase::End => 2,
            Phase::Instant => 3,
            Phase::Counter => 4,
        };
        number(event::TYPE, kind, out);
        if matches!(event.phase, Phase::Begin | Phase::Instant) {
            let (name, item) = (&self.process.names[event.name], Interned::Name(event.name));
            number(event::NAME, item.id(), out);
            number(event::CATEGORY, Interned::Category(name.role.category()).id(), out);
            if name.location.is_some() {
                number(event::LOCATION, item.id(), out);
            }
            if name.full.is_some() {
                let start = open(event::ANNOTATION, out);
                number(annotation::NAME, Interned::FullNameArg.id(), out);
                number(annotation::TEXT, Interned::FullName(event.name).id(), out);
                close(start, out);
            }
        }
        self.details(
            details
                .iter()
                .filter(|detail| !matches!(detail, Detail::FlowOut(_) | Detail::FlowIn(_))),
            out,
        );
        if small.has_arrow() {
            fixed(event::FLOW, 0, out);
        }
        close(event_start, out);
        out.bytes()
    }

    #[inline(always)]
    fn details<'d>(&mut self, details: impl IntoIterator<Item = &'d Detail>, out: &mut Buffer) {
        for detail in details {
            match *detail {
                Detail::Number(arg, n) => self.argument(arg, annotation::INTEGER, n as u64, out),
                Detail::Address(arg, at) => self.argument(arg, annotation::POINTER, at, out),
                Detail::Flag(arg) => self.argument(arg, annotation::BOOL, 1, out),
                Detail::Text(arg, text) => {
                    self.note((text.0, 1), Interned::Text(text));
                    self.argument(arg, annotation::TEXT, Interned::Text(text).id(), out);
                }
                Detail::Real(arg, x) => {
                    let start = open(event::ANNOTATION, out);
                    number(annotation::NAME, self.arg_id(arg).into(), out);
                    fixed(annotation::DOUBLE, x.to_bits(), out);
                    close(start, out);
                }
                Detail::Value(x) => fixed(event::COUNTER_VALUE, x.to_bits(), out),
                // Perfetto drops a terminating id that it reads before the start, as it may when the
                // two times are equal. Two plain ids make an arrow in either order.
                Detail::FlowOut(flow) | Detail::FlowIn(flow) => {
                    fixed(event::FLOW, flow_id(self.process.id, flow), out);
                }
                Detail::MessageOut(message) | Detail::MessageIn(message) => {
                    fixed(event::FLOW, message.0, out);
                }
                Detail::Team(_)
                | Detail::Task(_)
                | Detail::TaskComplete
                | Detail::Lock { .. }
                | Detail::Envelope { .. }
                | Detail::Collective { .. }
                | Detail::Mpi { .. }
                | Detail::WorldPeer(_)
                | Detail::CollectiveInstance(_)
                | Detail::Calls { .. }
                | Detail::Spans(_)
                | Detail::Count(..) => {}
            }
        }
    }

    /// Writes an argument whose value is a varint.
    #[inline(always)]
    fn argument(&mut self, arg: Arg, field: u32, value: u64, out: &mut Buffer) {
        let id = self.arg_id(arg);
        let room = out.room(4 + 2 * MAX_VARINT);
        let mut len = 4 + varint_into(tag(field, Varint), &mut room[4..]);
        len += varint_into(value, &mut room[len..]);
        room[0] = tag(event::ANNOTATION, LengthDelimited) as u8;
        room[1] = len as u8 - 2;
        room[2] = tag(annotation::NAME, Varint) as u8;
        room[3] = id;
        out.keep(len);
    }

    #[inline(always)]
    fn arg_id(&mut self, arg: Arg) -> u8 {
        const { assert!(Arg::ALL.len() < 126, "an argument's id must be a varint of one byte") };
        self.note((arg as u32, 0), Interned::Arg(arg));
        Interned::Arg(arg).id() as u8
    }

    #[inline(always)]
    fn note(&mut self, (id, list): (u32, u8), item: Interned) {
        let key = u64::from(self.sequence.0) << 34 | u64::from(id) << 2 | u64::from(list);
        self.noted.get(key, || self.used.push((self.sequence, item)));
    }
}
