//! Work as a device timed it: tied to its launch, put in order, and laid on its stream's track.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use otrace_format::nesting::Family;
use otrace_format::record::{DeviceCopy, DeviceKernel, LabelId, Launch, Ticks};
use otrace_viewer_export::timeline::{
    Arg, Detail, FlowId, NameId, Nanos, Role, TrackId, TrackKind,
};

use super::{Replay, Ring};

/// How many launches are remembered, and how much work is held back to be put in order.
const MAX_LAUNCHES: usize = 1 << 18;
const MAX_HELD: usize = 1 << 16;

/// Work is held back until the replay is this far past its start, in case earlier work is yet to come.
const PATIENCE_NS: u64 = 2_000_000_000;

/// How many pauses are remembered, to hide the work that started in them.
const MAX_PAUSES: usize = 1 << 12;

/// A stream's work that overlaps more than this is squeezed onto its last lane.
const MAX_LANES: usize = 256;

#[derive(Clone, Copy)]
struct Launched {
    time: Nanos,
    /// The name of the Kokkos kernel or target construct that launched it, or of the copy.
    kernel: Option<NameId>,
    copy: Option<NameId>,
    arrow: Option<FlowId>,
}

struct Work {
    place: (u32, u32),
    end: Nanos,
    name: NameId,
    details: Vec<Detail>,
}

#[derive(Default)]
pub(super) struct Devices {
    launches: HashMap<u64, Launched>,
    launch_order: VecDeque<u64>,
    /// By start, and then by arrival.
    held: BTreeMap<(Nanos, u64), Work>,
    arrivals: u64,
    /// For each device and stream, its lanes and when each is free.
    lanes: HashMap<(u32, u32), Vec<(TrackId, Nanos)>>,
    pauses: VecDeque<(Nanos, Nanos)>,
}

impl Devices {
    pub fn note_pause(&mut self, since: Nanos, until: Nanos) {
        self.pauses.drain(..(self.pauses.len() + 1).saturating_sub(MAX_PAUSES));
        self.pauses.push_back((since, until));
    }

    pub fn was_paused_at(&self, time: Nanos) -> bool {
        self.pauses
            .get(self.pauses.partition_point(|pause| pause.1 <= time))
            .is_some_and(|pause| pause.0 <= time)
    }
}

/// What the two kinds of device record share.
struct Timed {
    flags: u16,
    place: (u32, u32),
    start: Ticks,
    end: Ticks,
    launch: u64,
}

impl Replay {
    pub(super) fn launch(&mut self, ring: Ring, Launch { launch }: Launch, time: Nanos) {
        if self.control.hidden {
            return;
        }
        let frames = &mut self.threads[ring].stack.frames;
        let innermost = |families: &[Family]| {
            frames.iter().rfind(|frame| families.contains(&frame.family))?.value.name
        };
        let kernel = innermost(&[Family::Kernel]).or(innermost(&[Family::Target]));
        let copy = innermost(&[Family::Copy, Family::Data]);
        // A Kokkos kernel on a device has said so already, at its begin.
        let top = frames
            .last_mut()
            .filter(|frame| frame.value.name.is_some() && !frame.family.is_loose());
        let (is_shown, is_kokkos) = top.map_or((false, false), |frame| {
            frame.value.launched |= matches!(frame.family, Family::Submit | Family::Data);
            (true, matches!(frame.family, Family::Kernel | Family::Copy | Family::Fence))
        });

        let (track, arrow) = (self.track(ring), self.sink.new_flow());
        if !(is_shown && self.sink.amend_begin(track, Detail::FlowOut(arrow))) {
            self.instant(ring, time, |replay| {
                replay.sink.details.push(Detail::FlowOut(arrow));
                replay.names.spelt(
                    if is_kokkos { Role::KokkosNotice } else { Role::Remark },
                    "launch".into(),
                )
            });
        }
        let Devices { launches, launch_order, .. } = &mut self.devices;
        if launch_order.len() == MAX_LAUNCHES {
            launch_order.pop_front().map(|oldest| launches.remove(&oldest));
        }
        launch_order.push_back(launch);
        launches.insert(launch, Launched { time, kernel, copy, arrow: Some(arrow) });
    }

    pub(super) fn device_kernel(&mut self, kernel: DeviceKernel) {
        let DeviceKernel { name, flags, device, start, end, launch, stream, teams } = kernel;
        self.device_work(
            Timed { flags, place: (device, stream), start, end, launch },
            |replay, launched, _| {
                let symbol = (name != LabelId::NONE)
                    .then(|| Detail::Text(Arg::Kernel, replay.names.symbol_text(name)));
                replay.sink.details.extend(symbol);
                replay
                    .sink
                    .details
                    .extend((teams > 0).then_some(Detail::Number(Arg::Teams, teams.into())));
                match launched.and_then(|launched| launched.kernel.or(launched.copy)) {
                    Some(host) => replay.names.recast(Role::GpuKernel, host),
                    None if name == LabelId::NONE => replay.names.plain(Role::GpuKernel, "kernel"),
                    None => replay.names.labelled(Role::GpuKernel, name),
                }
            },
        );
    }

    pub(super) fn device_copy(&mut self, copy: DeviceCopy) {
        let DeviceCopy { direction, flags, device, start, end, launch, stream, bytes, .. } = copy;
        self.device_work(
            Timed { flags, place: (device, stream), start, end, launch },
            |replay, launched, nanos| {
                let text = replay.names.label_text(direction);
                replay.sink.details.extend([
                    Detail::Text(Arg::Direction, text),
                    Detail::Number(Arg::Bytes, bytes as i64),
                ]);
                replay.sink.details.extend(
                    (nanos > 0).then(|| Detail::Real(Arg::Bandwidth, bytes as f64 / nanos as f64)),
                );
                match launched.and_then(|launched| launched.copy) {
                    Some(host) => replay.names.recast(Role::GpuCopy, host),
                    None => replay.names.labelled(Role::GpuCopy, direction),
                }
            },
        );
    }

    /// Holds back one piece of work. `look` is told its launch and its length, gives its name, and leaves
    /// its details pending.
    fn device_work(
        &mut self,
        timed: Timed,
        look: impl FnOnce(&mut Self, Option<Launched>, u64) -> NameId,
    ) {
        let (start, end) = (self.nanos(timed.start), self.nanos(timed.end));
        let launched = self
            .devices
            .launches
            .get_mut(&timed.launch)
            .map(|launched| Launched { arrow: launched.arrow.take(), ..*launched });
        if launched.is_none() && (self.is_paused_at(start) || end < self.extent.start) {
            return;
        }
        // Two clocks are never quite aligned, but work cannot start before it is launched.
        const SKEW_NS: u64 = 50_000;
        let (early, length) =
            (launched.map_or(0, |launched| launched.time.since(start)), end.since(start));
        let name = look(self, launched, length);
        if timed.flags & 1 != 0 || end < start || early > SKEW_NS {
            self.sink.details.push(Detail::Flag(Arg::SuspectTime));
        }
        self.sink.details.extend(launched.and_then(|launched| launched.arrow).map(Detail::FlowIn));

        let (start, details) = (Nanos(start.0 + early), self.sink.details.drain(..).collect());
        self.devices.arrivals += 1;
        let work =
            Work { place: timed.place, end: Nanos(start.0.saturating_add(length)), name, details };
        self.devices.held.insert((start, self.devices.arrivals), work);
        if self.devices.held.len() > MAX_HELD {
            self.show_first_work();
        }
    }

    /// Shows the work that started well before `horizon`, or all of it.
    pub(super) fn flush_devices(&mut self, horizon: Option<Ticks>) {
        let now = horizon.map_or(Nanos(u64::MAX), |horizon| self.nanos(horizon));
        while self
            .devices
            .held
            .first_key_value()
            .is_some_and(|((start, _), _)| now.since(*start) > PATIENCE_NS)
        {
            self.show_first_work();
        }
    }

    fn show_first_work(&mut self) {
        let Some(((start, _), Work { place, end, name, details })) = self.devices.held.pop_first()
        else {
            return;
        };
        let lanes = self.devices.lanes.entry(place).or_default();
        let free = lanes
            .iter()
            .position(|lane| lane.1 <= start)
            .or((lanes.len() == MAX_LANES).then_some(MAX_LANES - 1));
        let index = free.unwrap_or_else(|| {
            let (device, stream) = place;
            lanes.push((
                self.sink.add_track(
                    format!("GPU {device} stream {stream}"),
                    TrackKind::Device { device, stream },
                ),
                start,
            ));
            lanes.len() - 1
        });
        lanes[index].1 = end.max(lanes[index].1);
        self.sink.details.extend(details);
        self.sink.emit_span(lanes[index].0, start, end, name);
    }
}
