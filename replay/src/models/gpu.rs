//! Kernels and copies as a device timed them: tied to their launches, sorted, and put on their streams' tracks.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use otrace_format::record::{
    AnyRecord, DeviceCopy, DeviceKernel, Family, GpuCallBegin, GpuRecord, LabelId, Launch, Raw,
    SiteId, Ticks,
};
use otrace_timeline::{Arg, Detail, FlowId, NameId, Nanos, Role, TrackId, TrackKind};

use super::kokkos::Kokkos;
use super::memory::MemoryModel;
use super::offload;
use crate::engine::{Engine, Model, RingIndex};

/// How many launches are remembered, and how much work is held back to be put in order.
const MAX_LAUNCHES: usize = 1 << 18;
const MAX_HELD: usize = 1 << 16;

/// Work is held back until the replay is this far past its start, in case earlier work is yet to come.
const REORDER_WINDOW_NS: u64 = 2_000_000_000;

/// Two clocks are never quite aligned. Within this, work is moved to where it can have been; beyond it,
/// its times are suspect.
const SKEW_NS: u64 = 50_000;

/// An overlap of up to this with the previous work on a stream is the clock's jitter, and takes no new lane.
const JITTER_NS: u64 = 500;

/// The most lanes of one stream. Work that overlaps all of them goes on the last.
const MAX_LANES: usize = 256;

#[derive(Clone, Copy)]
struct HostLaunch {
    time: Nanos,
    is_shown: bool,
    /// The name of the Kokkos kernel or target construct that launched it, or of the copy.
    kernel: Option<NameId>,
    copy: Option<NameId>,
    arrow: Option<FlowId>,
}

struct DeviceWork {
    place: (u32, u32),
    end: Nanos,
    name: NameId,
    details: Vec<Detail>,
}

#[derive(Default)]
pub(super) struct GpuModel {
    launches: HashMap<u64, HostLaunch>,
    launch_order: VecDeque<u64>,
    /// By start, and then by arrival.
    held: BTreeMap<(Nanos, u64), DeviceWork>,
    arrivals: u64,
    /// For each device and stream, its lanes and when each is free.
    lanes: HashMap<(u32, u32), Vec<(TrackId, Nanos)>>,
}

/// What the two kinds of device record share.
struct DeviceTiming {
    flags: u16,
    place: (u32, u32),
    start: Ticks,
    end: Ticks,
    launch: u64,
    /// When the record was written.
    arrived: Nanos,
}

/// The models whose spans launch work on a device, with what they need to name those spans.
type Launchers<'a> = (&'a Kokkos, &'a MemoryModel);

impl GpuModel {
    #[inline(never)]
    pub fn apply(
        &mut self,
        engine: &mut Engine,
        launchers: Launchers<'_>,
        ring: RingIndex,
        record: GpuRecord<'_>,
        raw: Raw<'_>,
        time: Nanos,
    ) {
        match record {
            GpuRecord::Launch(&Launch { launch }) => {
                let arrow = self.launch(engine, launchers, ring, launch, time);
                if let Some(arrow) = arrow.filter(|it| !start_at_runtime_span(engine, ring, *it)) {
                    start_at_mark(engine, ring, time, arrow);
                }
            }
            GpuRecord::GpuCallBegin(&GpuCallBegin { flags, launch, .. }) => {
                // A call that a segment repeats was made before `time`.
                let made = if engine.hidden { engine.nanos(raw.ticks()) } else { time };
                let arrow = (flags & GpuCallBegin::LAUNCHES != 0)
                    .then(|| self.launch(engine, launchers, ring, launch.into(), made));
                begin_call(engine, ring, record, raw, time, arrow.flatten());
            }
            GpuRecord::GpuCallEnd(_) => _ = engine.close(ring, time, Family::GpuCall),
            GpuRecord::DeviceKernel(&kernel) => self.device_kernel(engine, kernel, time),
            GpuRecord::DeviceCopy(&copy) => self.device_copy(engine, copy, time),
        }
    }

    /// Remembers a launch. If it is shown, this returns its arrow, for the caller to start.
    fn launch(
        &mut self,
        engine: &mut Engine,
        launchers: Launchers<'_>,
        ring: RingIndex,
        launch: u64,
        time: Nanos,
    ) -> Option<FlowId> {
        let kernel = [Family::Kernel, Family::Target, Family::Copy]
            .into_iter()
            .find_map(|family| innermost(engine, launchers, ring, &[family]));
        let copy =
            innermost(engine, launchers, ring, &[Family::Copy, Family::Data, Family::Kernel]);
        let is_shown = !engine.hidden;
        let arrow = is_shown.then(|| engine.output.new_flow());

        let Self { launches, launch_order, .. } = self;
        if launch_order.len() == MAX_LAUNCHES {
            launch_order.pop_front().map(|oldest| launches.remove(&oldest));
        }
        launch_order.push_back(launch);
        launches.insert(launch, HostLaunch { time, is_shown, kernel, copy, arrow });
        arrow
    }

    fn device_kernel(&mut self, engine: &mut Engine, kernel: DeviceKernel, arrived: Nanos) {
        let DeviceKernel { name, flags, device, start, end, launch, stream, teams } = kernel;
        self.device_work(
            engine,
            DeviceTiming { flags, place: (device, stream), start, end, launch, arrived },
            |engine, launched, _| {
                let symbol = (name != LabelId::NONE)
                    .then(|| Detail::Text(Arg::Kernel, engine.names.symbol_text(name)));
                engine.output.details.extend(symbol);
                engine
                    .output
                    .details
                    .extend((teams > 0).then_some(Detail::Number(Arg::Teams, teams.into())));
                match launched.and_then(|launched| launched.kernel) {
                    Some(host) => engine.names.kernel(host, name),
                    None if name == LabelId::NONE => engine.names.plain(Role::GpuKernel, "kernel"),
                    None => engine.names.labelled(Role::GpuKernel, name),
                }
            },
        );
    }

    fn device_copy(&mut self, engine: &mut Engine, copy: DeviceCopy, arrived: Nanos) {
        let DeviceCopy { direction, flags, device, start, end, launch, stream, bytes, .. } = copy;
        self.device_work(
            engine,
            DeviceTiming { flags, place: (device, stream), start, end, launch, arrived },
            |engine, launched, nanos| {
                let text = engine.names.label_text(direction);
                engine.output.details.extend([
                    Detail::Text(Arg::Direction, text),
                    Detail::Number(Arg::Bytes, bytes as i64),
                ]);
                engine.output.details.extend(
                    (nanos > 0).then(|| Detail::Real(Arg::Bandwidth, bytes as f64 / nanos as f64)),
                );
                match launched.and_then(|launched| launched.copy) {
                    Some(host) => engine.names.recast(Role::GpuCopy, host),
                    None => engine.names.labelled(Role::GpuCopy, direction),
                }
            },
        );
    }

    /// Holds back one kernel or copy. `describe` is given its launch and its duration (0 if that is suspect),
    /// returns its name, and leaves its details pending.
    fn device_work(
        &mut self,
        engine: &mut Engine,
        timed: DeviceTiming,
        describe: impl FnOnce(&mut Engine, Option<HostLaunch>, u64) -> NameId,
    ) {
        let (start, end) = (engine.nanos(timed.start), engine.nanos(timed.end));
        let launched = self
            .launches
            .get_mut(&timed.launch)
            .map(|launched| HostLaunch { arrow: launched.arrow.take(), ..*launched });
        // Work whose launch was shown is shown too, even if it runs in the pause that follows.
        if !launched.is_some_and(|launched| launched.is_shown)
            && (engine.pauses.contains(start) || end < engine.extent.start)
        {
            return;
        }
        // Work lies between its launch and the writing of its record.
        let (earliest, latest) = (launched.map_or(Nanos(0), |it| it.time), timed.arrived);
        let early = earliest.since(start);
        let is_suspect =
            timed.flags & 1 != 0 || end < start || early.max(end.since(latest)) > SKEW_NS;
        let (start, end) = if is_suspect {
            let start = start.min(latest).max(earliest);
            (start, end.min(latest).max(start))
        } else {
            (Nanos(start.0 + early), Nanos(end.0.saturating_add(early)))
        };
        let name = describe(engine, launched, if is_suspect { 0 } else { end.since(start) });
        engine.output.details.extend(is_suspect.then_some(Detail::Flag(Arg::SuspectTime)));
        engine
            .output
            .details
            .extend(launched.and_then(|launched| launched.arrow).map(Detail::FlowIn));

        self.arrivals += 1;
        let work =
            DeviceWork { place: timed.place, end, name, details: engine.output.details.take() };
        self.held.insert((start, self.arrivals), work);
        if self.held.len() > MAX_HELD {
            self.show_first_work(engine);
        }
    }

    fn show_first_work(&mut self, engine: &mut Engine) {
        let Some(((start, _), DeviceWork { place, end, name, details })) = self.held.pop_first()
        else {
            return;
        };
        let lanes = self.lanes.entry(place).or_default();
        let free = lanes
            .iter()
            .position(|lane| lane.1.since(start) <= JITTER_NS && lane.1 <= end)
            .or((lanes.len() == MAX_LANES).then_some(MAX_LANES - 1));
        let index = free.unwrap_or_else(|| {
            let (device, stream) = place;
            // OMPT knows no streams, and CUPTI has none with the number 0.
            let name = match stream {
                0 => format!("GPU {device}"),
                _ => format!("GPU {device} stream {stream}"),
            };
            lanes
                .push((engine.output.add_track(name, TrackKind::Device { device, stream }), start));
            lanes.len() - 1
        });
        lanes[index].1 = end.max(lanes[index].1);
        engine.output.details.extend(details);
        engine.output.emit_span(lanes[index].0, start, end, name);
    }
}

impl Model for GpuModel {
    /// Shows the work that started well before `now`.
    fn advance(&mut self, engine: &mut Engine, now: Nanos) {
        let is_due =
            |((start, _), _): (&(Nanos, u64), &DeviceWork)| now.since(*start) > REORDER_WINDOW_NS;
        while self.held.first_key_value().is_some_and(is_due) {
            self.show_first_work(engine);
        }
    }

    fn finish(&mut self, engine: &mut Engine) {
        self.advance(engine, Nanos(u64::MAX));
    }
}

/// The name of the innermost frame of one of `families`. The frame may be hidden while its work is shown.
fn innermost(
    engine: &mut Engine,
    (kokkos, memory): Launchers<'_>,
    ring: RingIndex,
    families: &[Family],
) -> Option<NameId> {
    let frames = engine.frames(ring);
    let index = frames.iter().rposition(|frame| families.contains(&frame.family))?;
    let span = frames[index].value;
    span.name.or_else(|| {
        let name = match AnyRecord::of(span.record()) {
            AnyRecord::Kokkos(record) => kokkos.describe(engine, record),
            AnyRecord::Offload(record) => offload::describe(engine, memory, record, span.site),
            _ => return None,
        };
        engine.output.details.clear();
        Some(name)
    })
}

/// Opens the frame of a call of the driver. A launch is not shown if a runtime's span stands for it.
fn begin_call(
    engine: &mut Engine,
    ring: RingIndex,
    record: GpuRecord<'_>,
    raw: Raw<'_>,
    time: Nanos,
    arrow: Option<FlowId>,
) {
    const FRAME: (Family, u64) = (Family::GpuCall, 0);
    if arrow.is_some_and(|arrow| start_at_runtime_span(engine, ring, arrow)) {
        if let Some(index) = engine.push(ring, FRAME, raw, SiteId::NONE) {
            engine.span_mut(ring, index).muted = true;
        }
        return;
    }
    let mut unstarted = arrow;
    engine.open(ring, time, FRAME, raw, SiteId::NONE, |engine, _| {
        engine.output.details.extend(unstarted.take().map(Detail::FlowOut));
        describe(engine, record)
    });
    if let Some(arrow) = unstarted {
        start_at_mark(engine, ring, time, arrow);
    }
}

/// The name of the frame that `record` opened. Its details are left pending.
pub(super) fn describe(engine: &mut Engine, record: GpuRecord<'_>) -> NameId {
    let GpuRecord::GpuCallBegin(&GpuCallBegin { function, flags, .. }) = record else {
        unreachable!("this record opens no frame")
    };
    if flags & GpuCallBegin::WAITS != 0 {
        return engine.names.labelled(Role::GpuWait, function);
    }
    engine.output.details.push(Detail::Flag(Arg::LaunchOnly));
    engine.names.labelled(Role::GpuLaunch, function)
}

/// Starts an arrow at the span of Kokkos or OpenMP that has just begun to launch. Returns whether there is one.
fn start_at_runtime_span(engine: &mut Engine, ring: RingIndex, arrow: FlowId) -> bool {
    let track = engine.track(ring);
    let top = engine.threads[ring].stack.frames.last_mut().filter(|top| top.value.name.is_some());
    let Some(top) = top else { return false };
    let is_kokkos = matches!(top.family, Family::Kernel | Family::Copy);
    let is_openmp = matches!(top.family, Family::Submit | Family::Data);
    let is_first =
        (is_kokkos || is_openmp) && engine.output.amend_begin(track, Detail::FlowOut(arrow));
    // A Kokkos kernel has `launch_only` on its begin already. A deep copy that waits starts with a fence.
    top.value.launched |= is_openmp || (is_first && top.family == Family::Copy);
    is_first
}

/// Starts an arrow at a mark of its own.
fn start_at_mark(engine: &mut Engine, ring: RingIndex, time: Nanos, arrow: FlowId) {
    let top = engine.frames(ring).last().filter(|top| top.value.name.is_some());
    let is_kokkos = top.is_some_and(|top| matches!(top.family, Family::Kernel | Family::Copy));
    engine.instant(ring, time, |engine| {
        engine.output.details.push(Detail::FlowOut(arrow));
        match is_kokkos {
            true => engine.names.spelt(Role::KokkosNotice, "launch".into()),
            false => engine.names.plain(Role::Notice, "launch"),
        }
    });
}
