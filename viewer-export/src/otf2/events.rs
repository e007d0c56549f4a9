//! Encoding a batch's events: the parallel part.
//!
//! ```text
//! [5, u64 time]  [attribute list]  event       the time holds until the next one
//! ```
//!
//! Where a strand will fall in its file is not known yet, so it is made of short runs, each of which
//! starts with a time and so may start a chunk.

use super::record::Field::{Byte, Ref, Wide};
use super::record::{self, Field, Mapping, event, paradigm, value};
use super::stack::{Construct, Stack, TaskName};
use super::teams::Assigned;
use crate::timeline::{
    Arg, Batch, Category, Detail, Event, Nanos, Phase, Process, Strand, TrackId,
};

/// The length at which a run ends. On average half of it is wasted in each chunk.
const RUN: usize = 2048;

/// The parameters that hold the ids of arrows. Attributes would not do: an event has only one of each.
pub const FLOW_PARAMETERS: [&str; 2] = ["flow_out", "flow_in"];

/// The attribute that tells a mark from a span of no length. The others are the timeline's arguments.
const INSTANT: usize = Arg::ALL.len();

const _: () = assert!(INSTANT < u64::BITS as usize);

/// The name and type of the attribute that has this id in events.
pub fn attribute(id: u32) -> (&'static str, u8) {
    (Arg::ALL.get(id as usize >> 4).map_or("instant", |arg| arg.as_str()), id as u8 & 15)
}

pub struct Encoded {
    pub bytes: Vec<u8>,
    pub strands: Vec<EncodedStrand>,
}

pub struct EncodedStrand {
    pub track: TrackId,
    pub times: [Nanos; 2],
    /// The start of each run, and then the end of the last.
    pub cuts: Vec<Cut>,
    /// The ids in its events.
    pub uses: Vec<(Mapping, u32)>,
}

/// A place in the encoded batch, as the bytes and the events before it.
#[derive(Clone, Copy)]
pub struct Cut {
    pub bytes: usize,
    pub events: u64,
}

/// `stacks` are those of the strands' tracks where the batch begins.
pub fn encode(batch: &Batch, stacks: Vec<Stack>, assigned: &Assigned) -> Encoded {
    let details: usize = batch.strands.iter().map(|strand| strand.details.len()).sum();
    let mut encoder = Encoder {
        process: &batch.process,
        assigned,
        out: Vec::with_capacity(batch.events() * 14 + details * 20),
        events: 0,
        time: Nanos(0),
        run_end: 0,
        cuts: Vec::new(),
        uses: Vec::new(),
        used: Default::default(),
    };
    let strands = batch.strands.iter().zip(stacks);
    let strands = strands.filter_map(|(strand, stack)| encoder.strand(strand, stack)).collect();
    Encoded { bytes: encoder.out, strands }
}

/// One event, which says only that measurement is on, for a location that has no other.
/// OTF2's own reader uses freed memory when it meets an empty one.
pub fn placeholder(track: TrackId, time: Nanos) -> (EncodedStrand, Vec<u8>) {
    let bytes =
        [&[event::TIMESTAMP], &time.0.to_le_bytes()[..], &[event::MEASUREMENT, 1, 1]].concat();
    let cuts = vec![Cut { bytes: 0, events: 0 }, Cut { bytes: bytes.len(), events: 1 }];
    (EncodedStrand { track, times: [time; 2], cuts, uses: Vec::new() }, bytes)
}

struct Encoder<'a> {
    process: &'a Process,
    assigned: &'a Assigned,
    out: Vec<u8>,
    events: u64,
    time: Nanos,
    run_end: usize,
    cuts: Vec<Cut>,
    uses: Vec<(Mapping, u32)>,
    /// For each mapping, whether each id is in `uses`.
    used: [Vec<bool>; Mapping::Window as usize + 1],
}

impl Encoder<'_> {
    fn strand(&mut self, strand: &Strand, mut stack: Stack) -> Option<EncodedStrand> {
        let times = [strand.events.first()?.time, strand.events.last()?.time];
        self.run_end = 0;
        for (event, details) in strand.iter() {
            self.at(event.time);
            if details.is_empty() && stack.step(event.phase) {
                self.region(event::ENTER + u8::from(event.phase == Phase::End), event);
                continue;
            }
            match event.phase {
                Phase::Begin => self.begin(event, details, &mut stack),
                Phase::End => self.end(event, details, &mut stack),
                Phase::Instant => self.instant(event, details, &stack),
                Phase::Counter => self.counter(details),
            }
        }
        self.cuts.push(Cut { bytes: self.out.len(), events: self.events });
        for &(mapping, id) in &self.uses {
            self.used[mapping as usize][id as usize] = false;
        }
        let (cuts, uses) = (std::mem::take(&mut self.cuts), std::mem::take(&mut self.uses));
        Some(EncodedStrand { track: strand.track, times, cuts, uses })
    }

    /// As in Score-P's traces, a thread joins its team or switches to a task before it enters the region.
    fn begin(&mut self, event: &Event, details: &[Detail], stack: &mut Stack) {
        let construct = stack.open(event, details, self.process, self.assigned);
        match construct {
            Some(Construct::Team { comm }) => self.team(event::TEAM_BEGIN, comm),
            Some(Construct::Task(task)) => self.task(event::TASK_SWITCH, task),
            _ => {}
        }
        self.attributes(details, false);
        self.region(event::ENTER, event);
        self.flows(details);
        match construct {
            Some(Construct::Fork { requested }) => {
                self.record(event::FORK, &[Byte(paradigm::OPENMP), Ref(requested)]);
            }
            Some(Construct::Hold { lock, order }) => self.lock(event::ACQUIRE_LOCK, lock, order),
            Some(Construct::Transfer { device, to_device, bytes, id }) => {
                let kind = if to_device { event::RMA_PUT } else { event::RMA_GET };
                // Each thread has a window to each device, in which the device is member 1.
                self.uses(Mapping::Window, device);
                self.record(kind, &[Ref(device), Ref(1), Wide(bytes), Wide(id)]);
            }
            _ => {}
        }
    }

    fn end(&mut self, event: &Event, details: &[Detail], stack: &mut Stack) {
        let construct = stack.close();
        match construct {
            Some(Construct::Fork { .. }) => self.record(event::JOIN, &[Byte(paradigm::OPENMP)]),
            Some(Construct::Hold { lock, order }) => self.lock(event::RELEASE_LOCK, lock, order),
            Some(Construct::Transfer { device, id, .. }) => {
                self.record(event::RMA_COMPLETE, &[Ref(device), Wide(id)]);
            }
            _ => {}
        }
        self.flows(details);
        self.attributes(details, false);
        self.region(event::LEAVE, event);
        match construct {
            Some(Construct::Team { comm }) => self.team(event::TEAM_END, comm),
            Some(Construct::Task(task)) => {
                if details.iter().any(|detail| matches!(detail, Detail::TaskComplete)) {
                    self.task(event::TASK_COMPLETE, task);
                }
                self.task(event::TASK_SWITCH, stack.running());
            }
            _ => {}
        }
    }

    fn instant(&mut self, event: &Event, details: &[Detail], stack: &Stack) {
        let category = self.process.names[event.name].role.category();
        self.attributes(details, !matches!(category, Category::OmpEvent | Category::KokkosEvent));
        self.region(event::ENTER, event);
        self.flows(details);
        for detail in details {
            if let Detail::Task(task) = *detail {
                self.at(event.time);
                self.task(event::TASK_CREATE, stack.name(task));
            }
        }
        self.region(event::LEAVE, event);
    }

    fn counter(&mut self, details: &[Detail]) {
        if let [Detail::Value(level), ..] = details {
            self.uses(Mapping::Metric, 0);
            let fields = [Ref(0), Byte(1), Byte(value::DOUBLE), Wide(level.to_bits())];
            self.record(event::METRIC, &fields);
        }
    }

    /// Sets the time of what follows. Only here can a run end.
    #[inline(always)]
    fn at(&mut self, time: Nanos) {
        if self.out.len() >= self.run_end {
            self.cuts.push(Cut { bytes: self.out.len(), events: self.events });
            self.run_end = self.out.len() + RUN;
        } else if time == self.time {
            return;
        }
        self.time = time;
        let mut bytes = [event::TIMESTAMP; 9];
        bytes[1..].copy_from_slice(&time.0.to_le_bytes());
        self.out.extend_from_slice(&bytes);
    }

    /// An Enter or Leave, which alone among records have no length.
    #[inline(always)]
    fn region(&mut self, kind: u8, event: &Event) {
        let id = event.name.0;
        self.uses(Mapping::Region, id);
        let count = (39 - id.leading_zeros()) / 8;
        let bytes = u64::from(kind) | u64::from(count) << 8 | u64::from(id) << 16;
        let end = self.out.len() + 2 + count as usize;
        self.out.extend_from_slice(&bytes.to_le_bytes());
        self.out.truncate(end);
        self.events += 1;
    }

    #[inline(always)]
    fn record(&mut self, kind: u8, fields: &[Field]) {
        record::record(&mut self.out, kind, |out| record::fields(out, fields));
        self.events += 1;
    }

    fn team(&mut self, kind: u8, comm: u32) {
        self.uses(Mapping::Comm, comm);
        self.record(kind, &[Ref(comm)]);
    }

    fn task(&mut self, kind: u8, task: TaskName) {
        self.uses(Mapping::Comm, task.comm);
        self.record(kind, &[Ref(task.comm), Ref(task.creator), Ref(task.generation)]);
    }

    fn lock(&mut self, kind: u8, lock: u32, order: u32) {
        self.record(kind, &[Byte(paradigm::OPENMP), Ref(lock), Ref(order)]);
    }

    #[inline]
    fn flows(&mut self, details: &[Detail]) {
        for detail in details {
            let (parameter, flow) = match *detail {
                Detail::FlowOut(flow) => (0, flow),
                Detail::FlowIn(flow) => (1, flow),
                _ => continue,
            };
            self.at(self.time);
            self.uses(Mapping::Parameter, parameter);
            self.record(event::PARAMETER_UNSIGNED, &[Ref(parameter), Wide(flow.0)]);
        }
    }

    /// The arguments of the next record. Readers refuse a list that has one twice, so the first counts.
    #[inline]
    fn attributes(&mut self, details: &[Detail], instant: bool) {
        let mut arguments = details.iter().filter_map(argument);
        let first = if instant { Some((INSTANT, value::UINT8, 1)) } else { arguments.next() };
        let Some(first) = first else { return };
        let mut out = std::mem::take(&mut self.out);
        record::record(&mut out, event::ATTRIBUTES, |out| {
            out.extend_from_slice(&[1, 0]);
            let count = out.len() - 1;
            let mut listed = 0_u64;
            for (arg, kind, bits) in std::iter::once(first).chain(arguments) {
                if listed & 1 << arg == 0 {
                    listed |= 1 << arg;
                    self.attribute(out, (arg as u32) << 4 | u32::from(kind), kind, bits);
                }
            }
            out[count] = listed.count_ones() as u8;
        });
        self.out = out;
    }

    #[inline]
    fn attribute(&mut self, out: &mut Vec<u8>, id: u32, kind: u8, bits: u64) {
        self.uses(Mapping::Attribute, id);
        record::fields(out, &[Ref(id), Byte(kind)]);
        match kind {
            value::UINT8 => out.push(bits as u8),
            value::DOUBLE => out.extend_from_slice(&bits.to_le_bytes()),
            _ => record::integer(out, bits),
        }
        if kind == value::STRING {
            self.uses(Mapping::String, bits as u32);
        }
    }

    #[inline(always)]
    fn uses(&mut self, mapping: Mapping, id: u32) {
        if self.used[mapping as usize].get(id as usize) != Some(&true) {
            self.first_use(mapping, id);
        }
    }

    #[cold]
    fn first_use(&mut self, mapping: Mapping, id: u32) {
        let used = &mut self.used[mapping as usize];
        used.resize(used.len().max(id as usize + 1), false);
        used[id as usize] = true;
        self.uses.push((mapping, id));
    }
}

/// Which argument a detail is, with its type and bits.
#[inline]
fn argument(detail: &Detail) -> Option<(usize, u8, u64)> {
    match *detail {
        Detail::Number(arg, number) => Some((arg as usize, value::INT64, number as u64)),
        Detail::Real(arg, real) => Some((arg as usize, value::DOUBLE, real.to_bits())),
        Detail::Address(arg, address) => Some((arg as usize, value::UINT64, address)),
        Detail::Text(arg, text) => Some((arg as usize, value::STRING, text.0.into())),
        Detail::Flag(arg) => Some((arg as usize, value::UINT8, 1)),
        _ => None,
    }
}
