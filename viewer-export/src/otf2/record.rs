//! How OTF2 spells numbers and records, and the numbers that it gives to things.
//!
//! ```text
//! integer   u8 count, then that many low bytes, little-endian
//! record    u8 kind, u8 length, fields;  or  u8 kind, 0xff, u64 length, fields
//! ```

/// A reference to no definition.
pub const UNDEFINED: u32 = u32::MAX;

/// The kinds of record in an event file.
pub mod event {
    pub const TIMESTAMP: u8 = 5;
    pub const ATTRIBUTES: u8 = 6;
    pub const MEASUREMENT: u8 = 11;
    pub const ENTER: u8 = 12;
    pub const LEAVE: u8 = 13;
    pub const METRIC: u8 = 31;
    pub const PARAMETER_UNSIGNED: u8 = 34;
    pub const RMA_PUT: u8 = 46;
    pub const RMA_GET: u8 = 47;
    pub const RMA_COMPLETE: u8 = 49;
    pub const FORK: u8 = 53;
    pub const JOIN: u8 = 54;
    pub const TEAM_BEGIN: u8 = 55;
    pub const TEAM_END: u8 = 56;
    pub const ACQUIRE_LOCK: u8 = 57;
    pub const RELEASE_LOCK: u8 = 58;
    pub const TASK_CREATE: u8 = 59;
    pub const TASK_SWITCH: u8 = 60;
    pub const TASK_COMPLETE: u8 = 61;
}

/// The kinds of global definition.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Definition {
    Clock = 5,
    Paradigm = 6,
    String = 10,
    Attribute = 11,
    Node = 12,
    LocationGroup = 13,
    Location = 14,
    Region = 15,
    Group = 18,
    MetricMember = 19,
    MetricClass = 20,
    MetricInstance = 21,
    Comm = 22,
    Parameter = 23,
    Window = 24,
    NodeDomain = 27,
    LocationGroupProperty = 28,
    LocationProperty = 29,
}

/// The kinds of id that events carry and a location's tables map.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mapping {
    String = 0,
    Attribute = 1,
    Region = 3,
    Metric = 5,
    Comm = 6,
    Parameter = 7,
    Window = 8,
}

/// The types of value.
pub mod value {
    pub const UINT8: u8 = 1;
    pub const UINT64: u8 = 4;
    pub const INT64: u8 = 8;
    pub const DOUBLE: u8 = 10;
    pub const STRING: u8 = 11;
    pub const LOCATION: u8 = 13;
}

/// Whose a region or group is.
pub mod paradigm {
    pub const USER: u8 = 1;
    pub const OPENMP: u8 = 3;
    pub const MEASUREMENT_SYSTEM: u8 = 6;
    pub const HARDWARE: u8 = 10;
    pub const NONE: u8 = 22;
    pub const KOKKOS: u8 = 24;
}

/// One field of a record.
#[derive(Clone, Copy)]
pub enum Field<'a> {
    Byte(u8),
    /// An id or any other 32-bit integer.
    Ref(u32),
    Wide(u64),
    /// Bytes that are already encoded.
    Raw(&'a [u8]),
    /// A count, and then each.
    List(&'a [u64]),
}

#[inline]
pub fn integer(out: &mut Vec<u8>, number: u64) {
    let count = (71 - number.leading_zeros() as usize) / 8;
    let mut bytes = [count as u8; 9];
    bytes[1..].copy_from_slice(&number.to_le_bytes());
    // Copying a fixed length is several times faster than copying the right one.
    let end = out.len() + 1 + count;
    out.extend_from_slice(&bytes);
    out.truncate(end);
}

#[inline(always)]
pub fn fields(out: &mut Vec<u8>, fields: &[Field]) {
    for field in fields {
        match *field {
            Field::Byte(byte) => out.push(byte),
            Field::Ref(number) => integer(out, number.into()),
            Field::Wide(number) => integer(out, number),
            Field::Raw(bytes) => out.extend_from_slice(bytes),
            Field::List(numbers) => {
                integer(out, numbers.len() as u64);
                numbers.iter().for_each(|&number| integer(out, number));
            }
        }
    }
}

/// Appends a record whose fields `body` writes.
#[inline(always)]
pub fn record(out: &mut Vec<u8>, kind: u8, body: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(&[kind, u8::MAX]);
    let start = out.len();
    body(out);
    match out.len() - start {
        length @ ..255 => out[start - 1] = length as u8,
        length => insert_length(out, start, length),
    }
}

#[cold]
fn insert_length(out: &mut Vec<u8>, start: usize, length: usize) {
    out.splice(start..start, (length as u64).to_le_bytes());
}
