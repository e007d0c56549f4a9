//! Follows which code each of the program's own threads runs, with a name for every moment.
//!
//! The code is the innermost range, kernel or outermost parallel region. Time outside any span is named
//! by the spans before and after it. A thread's time is also cut at its MPI calls into *stretches*, from
//! which the critical path and the causes of waits are worked out.

use std::hash::{Hash, Hasher};
use std::ops::AddAssign;

use foldhash::HashMap;
use otrace_timeline::dense::entry;
use otrace_timeline::{
    Activity, Batch, Category, EventSlice, NameId, Nanos, Phase, Process, Role, ThreadRole, TrackId,
};

use super::gpu_wait::waits_for_gpu;
use super::pauses::Pauses;
use super::subtrees::{Enclosing, Subtrees, Sums};
use crate::site::{Site, SiteIds};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Code {
    Span(NameId),
    /// `None` is the edge of the timeline.
    Between(Option<NameId>, Option<NameId>),
}

impl Hash for Code {
    /// Hashes one word, where the derived hash would take up to five.
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let id = |name: Option<NameId>| name.map_or(0, |name| u64::from(name.0) + 1);
        state.write_u64(match *self {
            Code::Span(name) => name.0.into(),
            Code::Between(before, after) => id(before) << 32 ^ id(after) ^ 1 << 63,
        });
    }
}

/// One thread's time in one piece of code.
#[derive(Clone, Copy, Default)]
pub(super) struct CodeTime {
    pub count: u64,
    pub total: u64,
    /// The part of that outside parallel regions, and not waiting for a GPU.
    pub serial: u64,
}

impl AddAssign for CodeTime {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.total += other.total;
        self.serial += other.serial;
    }
}

/// The code between a thread's MPI calls. Stretch `k` leads up to call `k`, and the last follows all calls.
#[derive(Default)]
pub(super) struct Stretches {
    /// Stretch after stretch: an index into a list of sites, and the time in that site.
    pub parts: Vec<(u32, u64)>,
    /// Where in `parts` each stretch ends.
    ends: Vec<usize>,
}

impl Stretches {
    pub fn get(&self, stretch: usize) -> &[(u32, u64)] {
        let Some(&end) = self.ends.get(stretch) else { return &[] };
        &self.parts[stretch.checked_sub(1).map_or(0, |earlier| self.ends[earlier])..end]
    }
}

/// All that one thread ran outside MPI.
#[derive(Default)]
pub(super) struct ThreadCode {
    pub sites: Vec<(Site, CodeTime)>,
    pub stretches: Stretches,
}

#[derive(Clone, Copy)]
struct Frame {
    /// The index of its code. An MPI call has none.
    code: Option<u32>,
    role: Role,
    is_parallel: bool,
    is_serial: bool,
}

#[derive(Default)]
struct CodeTrack {
    stack: Vec<Frame>,
    /// The time of the latest begin or end.
    since: Option<Nanos>,
    /// The latest outermost span.
    previous: Option<NameId>,
    indices: HashMap<Code, u32>,
    /// Each with its time in the current stretch.
    codes: Vec<(Code, CodeTime, u64)>,
    /// The index of the code that was entered last.
    entered: u32,
    /// For each code, the index of the one that was entered after it last time. That spares most look-ups.
    successors: Vec<u32>,
    in_stretch: Vec<u32>,
    stretches: Stretches,
}

/// The code in a group of subtrees.
pub(super) struct CodeSum {
    /// The time and name of its first begin.
    first: (Nanos, NameId),
    track: CodeTrack,
}

fn is_own_thread(process: &Process, track: TrackId) -> bool {
    process.tracks[track].kind.thread_role() == Some(ThreadRole::Program)
}

/// Reads `groups`, which have no MPI call and no pause in or around them.
pub(super) fn sum_code(batch: &Batch, groups: &[Subtrees], names: &mut SiteIds) -> Sums<CodeSum> {
    let process = &*batch.process;
    let own =
        groups.iter().filter(|it| is_own_thread(process, batch.per_track[it.place.list].track));
    let sums = own.filter_map(|Subtrees { place, enclosing }| {
        let events = place.of(batch);
        let first = events.events.iter().find(|event| event.phase == Phase::Begin)?;
        let mut track = CodeTrack { since: Some(first.time), ..CodeTrack::default() };
        for &Enclosing { site, waits_for_gpu, .. } in enclosing {
            track.open(site, || waits_for_gpu);
        }
        track.codes.iter_mut().for_each(|(_, time, _)| time.count = 0);
        track.read(process, events, names, &Pauses::default());
        Some((*place, CodeSum { first: (first.time, names.get(process, first.name).0), track }))
    });
    Sums(sums.collect())
}

/// Reads one process.
#[derive(Default)]
pub(super) struct CodeReader(Vec<CodeTrack>);

impl CodeReader {
    pub fn read(
        &mut self,
        batch: &Batch,
        names: &mut SiteIds,
        pauses: &Pauses,
        sums: &Sums<CodeSum>,
    ) {
        let process = &*batch.process;
        let lists = batch.per_track.iter().enumerate();
        for (list, events) in lists.filter(|(_, events)| is_own_thread(process, events.track)) {
            let track = entry(&mut self.0, events.track.0);
            for (events, sum) in sums.parts(batch, list) {
                track.read(process, events, names, pauses);
                sum.into_iter().for_each(|sum| track.add(process, sum, pauses));
            }
        }
    }

    /// What `thread` ran. A process with no thread in the timeline is between its start and its end.
    pub fn finish(
        mut self,
        process: &Process,
        thread: Option<TrackId>,
        pauses: &Pauses,
    ) -> ThreadCode {
        let track = thread.map(|thread| std::mem::take(entry(&mut self.0, thread.0)));
        let mut track = track.unwrap_or_default();
        track.leave_gap(None, pauses.recorded(track.since.unwrap_or(process.start), process.end));
        track.end_stretch();
        let name = |name: Option<NameId>| name.map(|name| &process.names[name]);
        let sites = track.codes.into_iter().map(|(code, time, _)| match code {
            Code::Span(span) => (Site::new(process, span), time),
            Code::Between(before, after) => (Site::between(name(before), name(after)), time),
        });
        ThreadCode { sites: sites.collect(), stretches: track.stretches }
    }
}

impl CodeTrack {
    fn read(&mut self, process: &Process, from: EventSlice<'_>, names: &mut SiteIds, off: &Pauses) {
        for (event, details) in from.iter() {
            if event.phase == Phase::Begin {
                let (name, role) = names.get(process, event.name);
                self.reach_begin(process, (event.time, name), off);
                self.open((name, role), || waits_for_gpu(process, role, details));
            } else if event.phase == Phase::End {
                self.advance(process, event.time);
                self.stack.pop();
            }
        }
    }

    fn add(&mut self, process: &Process, CodeSum { first, track }: &CodeSum, off: &Pauses) {
        self.reach_begin(process, *first, off);
        for &(code, CodeTime { count, total, serial }, _) in &track.codes {
            let index = self.index_of(code);
            self.codes[index as usize].1 += CodeTime { count, total: 0, serial };
            self.credit(index, total, false);
        }
        (self.since, self.previous) = (track.since, track.previous.or(self.previous));
    }

    /// Gives the time up to `now` to the innermost span, and returns when it started.
    #[inline(always)]
    fn advance(&mut self, process: &Process, now: Nanos) -> Nanos {
        let since = self.since.replace(now).unwrap_or(process.start);
        if let Some(&Frame { code: Some(code), is_serial, .. }) = self.stack.last() {
            self.credit(code, now.since(since), is_serial);
        }
        since
    }

    #[inline(always)]
    fn reach_begin(&mut self, process: &Process, (now, name): (Nanos, NameId), off: &Pauses) {
        let since = self.advance(process, now);
        if self.stack.is_empty() {
            self.leave_gap(Some(name), off.recorded(since, now));
            self.previous = Some(name);
        }
    }

    #[inline(always)]
    fn open(&mut self, (name, role): (NameId, Role), waits_for_gpu: impl FnOnce() -> bool) {
        let parent = self.stack.last().copied();
        let is_parallel =
            role.activity() == Activity::Fork || parent.is_some_and(|it| it.is_parallel);
        let code = match parent {
            _ if role.activity() == Activity::Mpi => {
                self.end_stretch();
                None
            }
            Some(parent) if is_part_of(role, parent) => parent.code,
            _ => Some(self.enter(Code::Span(name))),
        };
        let is_serial = !is_parallel && role != Role::Stall && !waits_for_gpu();
        self.stack.push(Frame { code, role, is_parallel, is_serial });
    }

    #[inline(always)]
    fn leave_gap(&mut self, next: Option<NameId>, length: u64) {
        if length > 0 {
            let code = self.enter(Code::Between(self.previous, next));
            self.credit(code, length, true);
        }
    }

    fn index_of(&mut self, code: Code) -> u32 {
        self.indices.get(&code).copied().unwrap_or_else(|| {
            std::hint::cold_path();
            self.indices.insert(code, self.codes.len() as u32);
            self.codes.push((code, CodeTime::default(), 0));
            self.codes.len() as u32 - 1
        })
    }

    #[inline(always)]
    fn enter(&mut self, code: Code) -> u32 {
        let mut index = *entry(&mut self.successors, self.entered);
        if self.codes.get(index as usize).is_none_or(|known| known.0 != code) {
            index = self.index_of(code);
            self.successors[self.entered as usize] = index;
        }
        self.entered = index;
        self.codes[index as usize].1.count += 1;
        index
    }

    #[inline]
    fn credit(&mut self, code: u32, length: u64, is_serial: bool) {
        let (_, time, in_stretch) = &mut self.codes[code as usize];
        if *in_stretch == 0 && length > 0 {
            self.in_stretch.push(code);
        }
        *in_stretch += length;
        time.total += length;
        time.serial += if is_serial { length } else { 0 };
    }

    fn end_stretch(&mut self) {
        let Stretches { parts, ends } = &mut self.stretches;
        let take = |code: u32| (code, std::mem::take(&mut self.codes[code as usize].2));
        parts.extend(self.in_stretch.drain(..).map(take));
        ends.push(parts.len());
    }
}

/// Whether a span counts as the code around it, and not as code of its own.
#[inline]
fn is_part_of(role: Role, parent: Frame) -> bool {
    use Category::*;
    match role.category() {
        OmpParallel => parent.is_parallel || parent.role.category() == KokkosKernel,
        OmpImplicitTask | OmpWork | OmpTask | OmpSync | OmpMutex | OmpSubmit | OmpData => true,
        KokkosFence | Otrace => true,
        _ => false,
    }
}
