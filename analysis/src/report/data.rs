//! Reads a process's memory, its transfers and its devices.

use std::collections::BTreeMap;

use otrace_timeline::dense::entry;
use otrace_timeline::{
    Batch, DataUse, NameId, Nanos, Phase, Process, Role, TrackEvents, TrackKind,
};

use super::coverage::Coverage;
use super::findings::ProcessChecks;
use super::mapping::Mappings;
use super::memory::{MemoryReader, MemorySpace};
use super::operation::Operation;
use super::transfers::{Route, Traffic, Transfers};
use crate::site::SiteIds;

/// The memory and transfers of all processes.
#[derive(Default)]
pub(super) struct DataTotals {
    /// By the name of the space.
    pub memory: BTreeMap<String, MemorySpace>,
    pub transfers: BTreeMap<Route, Traffic>,
}

/// How long one process kept one device busy.
pub(super) struct DeviceUse {
    pub(super) number: u32,
    /// With a kernel or a copy.
    pub(super) busy: u64,
    pub(super) in_kernels: u64,
}

#[derive(Default)]
struct DataTrack {
    open: Vec<Operation>,
    /// The latest OpenMP allocation, whose site names the memory that it allocates.
    allocating: Option<NameId>,
    /// On a device, the begins of the open spans.
    running: Vec<Nanos>,
}

/// Reads one process.
#[derive(Default)]
pub(super) struct DataReader {
    tracks: Vec<DataTrack>,
    /// Those of the current batch, from all tracks.
    operations: Vec<Operation>,
    launches: Vec<Nanos>,
    memory: MemoryReader,
    transfers: Transfers,
    mappings: Mappings,
    /// For each device, the time covered by any work, and by kernels alone.
    devices: BTreeMap<u32, (Coverage, Coverage)>,
}

impl DataReader {
    /// A batch that `lacks_data` has only launches for this reader.
    pub(super) fn read(&mut self, batch: &Batch, names: &mut SiteIds, lacks_data: bool) {
        let process = &*batch.process;
        for track_events in batch.per_track.iter().filter(|_| !lacks_data) {
            // Most tracks have nothing for this reader, and checking that is cheaper than reading.
            let mut roles =
                track_events.events.iter().map(|event| names.get(process, event.name).1);
            if roles
                .any(|role| role.data_use() != DataUse::None && role.data_use() != DataUse::Launch)
            {
                self.read_track(process, track_events, names);
            }
        }
        if self.mappings.awaits_launch() || self.operations.iter().any(Operation::may_fetch) {
            let begins = batch.per_track.iter().flat_map(|track_events| &track_events.events);
            let launches = begins.filter(|event| {
                event.phase == Phase::Begin
                    && names.get(process, event.name).1.data_use() == DataUse::Launch
            });
            self.launches.extend(launches.map(|event| event.time));
            self.launches.sort();
        }
        // What one thread allocates or fetches, another may free or send back.
        self.operations.sort_by_key(|operation| operation.end);
        for operation in self.operations.drain(..) {
            if operation.data_use == DataUse::Allocate {
                self.memory.allocate(&operation);
            } else if operation.data_use == DataUse::Free {
                self.memory.free(&operation);
            } else {
                self.transfers.add(&operation);
                let earlier = self.launches.partition_point(|at| *at <= operation.begin);
                self.mappings.launched(self.launches[..earlier].last());
                self.mappings.add(&operation);
            }
        }
        self.mappings.launched(self.launches.last());
        self.launches.clear();
    }

    fn read_track(&mut self, process: &Process, track_events: &TrackEvents, names: &mut SiteIds) {
        let track = entry(&mut self.tracks, track_events.track.0);
        let mut device = match process.tracks[track_events.track].kind {
            TrackKind::Device { device, .. } => Some(self.devices.entry(device).or_default()),
            _ => None,
        };
        for (event, details) in track_events.iter() {
            let ((name, role), now) = (names.get(process, event.name), event.time);
            let data_use = role.data_use();
            if let Some((busy, kernels)) = &mut device
                && (data_use == DataUse::DeviceKernel || data_use == DataUse::DeviceCopy)
            {
                if event.phase == Phase::Begin {
                    track.running.push(now);
                } else if let Some(begin) = track.running.pop() {
                    busy.add(begin, now);
                    if data_use == DataUse::DeviceKernel {
                        kernels.add(begin, now);
                    }
                }
            }
            match data_use {
                DataUse::Map
                | DataUse::Unmap
                | DataUse::ToDevice
                | DataUse::FromDevice
                | DataUse::ViewCopy
                | DataUse::DeviceCopy => {
                    if data_use == DataUse::Map {
                        track.allocating = Some(name);
                    }
                    if event.phase == Phase::Begin {
                        track.open.push(Operation::new(name, data_use, now, details));
                    } else if let Some(mut ended) = track.open.pop_if(|_| event.phase == Phase::End)
                    {
                        ended.note(now, details);
                        self.operations.push(ended);
                    }
                }
                DataUse::Allocate | DataUse::Free => {
                    let site = track.allocating.filter(|_| role == Role::DeviceAllocate);
                    let name = site.unwrap_or(name);
                    self.operations.push(Operation::new(name, data_use, now, details));
                }
                DataUse::None | DataUse::Launch | DataUse::DeviceKernel => {}
            }
        }
    }

    pub(super) fn finish(
        self,
        process: &Process,
        report: &mut DataTotals,
        checks: &mut ProcessChecks,
    ) -> Vec<DeviceUse> {
        self.memory.finish(process, &mut report.memory);
        self.transfers.finish(process, &mut report.transfers);
        self.mappings.finish(process, checks);
        let device = |(number, (busy, kernels)): (_, (Coverage, Coverage))| DeviceUse {
            number,
            busy: busy.total(),
            in_kernels: kernels.total(),
        };
        self.devices.into_iter().map(device).collect()
    }
}
