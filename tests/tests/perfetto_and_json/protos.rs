//! A second decoder, generated from Perfetto's schema, checks the field numbers that the writer spells out.

use std::collections::HashMap;

use otrace_viewer_export::Compression;
use perfetto_protos::trace::Trace;
use perfetto_protos::track_event::track_event::Type;
use protobuf::reflect::ReflectValueRef;
use protobuf::{Message, MessageDyn};

use crate::model::Model;

/// The fields, at any depth, that the schema lacks.
fn unknown_fields(message: &dyn MessageDyn, found: &mut Vec<String>) {
    let descriptor = message.descriptor_dyn();
    let unknown = message.unknown_fields_dyn().iter();
    found.extend(unknown.map(|(number, _)| format!("{}.{number}", descriptor.name())));
    for field in descriptor.fields() {
        let values: Vec<_> = match field.is_repeated() {
            true => field.get_repeated(message).into_iter().collect(),
            false => field.get_singular(message).into_iter().collect(),
        };
        for value in values {
            if let ReflectValueRef::Message(inner) = value {
                unknown_fields(&*inner, found);
            }
        }
    }
}

#[test]
fn perfetto_protos_decodes_the_same_spans() {
    let model = Model::new();
    let bytes = crate::as_perfetto(&model.processes, Compression::None);
    let trace = Trace::parse_from_bytes(&bytes).unwrap();

    let mut unknown = Vec::new();
    unknown_fields(&trace, &mut unknown);
    unknown.sort();
    // The order of processes and of threads, which came with Perfetto 57.
    assert_eq!(unknown, ["TrackDescriptor.19", "TrackDescriptor.20"]);

    let (mut sequences, mut spans) = (HashMap::new(), Vec::new());
    for packet in &trace.packet {
        let (now, names, open): &mut (i64, HashMap<u64, &str>, Vec<_>) =
            sequences.entry(packet.trusted_packet_sequence_id()).or_default();
        names.extend(packet.interned_data.event_names.iter().map(|name| (name.iid(), name.name())));
        *now += packet.timestamp() as i64;
        let event = packet.track_event();
        match event.type_() {
            Type::TYPE_SLICE_BEGIN => open.push((names[&event.name_iid()], *now)),
            Type::TYPE_SLICE_END => {
                spans.extend(open.pop().map(|(name, start)| (name, start, *now)))
            }
            Type::TYPE_INSTANT => spans.push((names[&event.name_iid()], *now, *now)),
            _ => {}
        }
    }
    let expected = model.spans.iter().map(|s| (s.name.as_str(), s.start, s.start + s.duration));
    crate::assert_same(spans, expected.collect());
}
