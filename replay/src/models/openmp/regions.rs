//! Parallel regions and leagues, and each thread's implicit task in them.

use otrace_format::nesting::Frame;
use otrace_format::record::omp::{sync, thread};
use otrace_format::record::{
    Family, ImplicitBegin, InitialBegin, ParallelBegin, Raw, Record, RegionId, SiteId, TeamsBegin,
};
use otrace_timeline::{Arg, Detail, NameId, Nanos, Role, Team};

use crate::engine::{ByRing, Engine, FrameSpan, RecordedCount, RingIndex};

/// A parallel region or a league that is open.
#[derive(Clone, Copy, PartialEq)]
struct OpenRegion {
    id: RegionId,
    site: SiteId,
    instance: u32,
    is_league: bool,
    /// Whether it is the runtime's own, and so is not shown.
    muted: bool,
}

/// The regions that one thread has open.
#[derive(Clone, Default, PartialEq)]
struct Opened {
    /// Outermost first.
    regions: Vec<OpenRegion>,
    /// The other threads that have joined them, each after its region's index.
    workers: Vec<(usize, RingIndex)>,
    recorded: RecordedCount,
}

impl Opened {
    /// Forgets the innermost region. `leave` is given its id and each of its workers.
    #[inline(always)]
    fn pop(&mut self, mut leave: impl FnMut(RegionId, RingIndex)) {
        let Some(OpenRegion { id, .. }) = self.regions.pop() else { return };
        let place = self.regions.len();
        self.workers.retain(|&(region, worker)| {
            if region == place {
                leave(id, worker);
            }
            region != place
        });
    }
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Regions {
    open: ByRing<Opened>,
    instances: u32,
}

/// The fields of a `ParallelBegin` or a `TeamsBegin`.
#[inline(always)]
pub(super) fn region_fields(record: Raw<'_>) -> ParallelBegin {
    let league = |TeamsBegin { site, requested, region }| ParallelBegin { site, requested, region };
    record.get().map_or_else(|| record.fields(), league)
}

/// The fields of an `ImplicitBegin` or an `InitialBegin`.
#[inline(always)]
pub(super) fn implicit_fields(record: Raw<'_>) -> ImplicitBegin {
    let initial = |InitialBegin { index, size, region }| ImplicitBegin { index, size, region };
    record.get().map_or_else(|| record.fields(), initial)
}

/// Whether a wait of this kind is the barrier that closes a region.
#[inline(always)]
pub(super) fn is_closing_barrier(kind: u16) -> bool {
    matches!(kind, sync::BARRIER_PARALLEL | sync::BARRIER_TEAMS)
}

fn is_initial_task(frame: &Frame<FrameSpan>) -> bool {
    frame.value.record().kind() == InitialBegin::KIND
}

/// The index of the frame of the thread's implicit task in the region `id`.
#[inline(always)]
fn implicit_task(engine: &Engine, ring: RingIndex, id: RegionId) -> Option<usize> {
    let frames = engine.frames(ring);
    frames
        .iter()
        .rposition(|frame| frame.family == Family::Implicit && frame.key == u64::from(id.0))
}

/// Ends, with `flag`, the implicit task at `index` and all inside it. Their frames stay, muted.
fn abandon_implicit_task(
    engine: &mut Engine,
    ring: RingIndex,
    index: usize,
    time: Nanos,
    flag: Arg,
) {
    engine.hide_from(ring, index, time, flag);
    let frames = &mut engine.threads[ring].stack.frames[index..];
    frames.iter_mut().for_each(|frame| frame.value.muted = true);
}

/// Ends a worker's implicit task if it exits in the closing barrier, as those of libgomp's nested teams do.
pub(super) fn exit_in_closing_barrier(engine: &mut Engine, ring: RingIndex, time: Nanos) {
    if let [outer @ .., task, barrier] = engine.frames(ring)
        && task.family == Family::Implicit
        && barrier.family == Family::Sync
        && is_closing_barrier(barrier.key as u16)
        && engine.threads[ring].identity.kind == thread::WORKER
    {
        engine.end_span(ring, outer.len(), time);
    }
}

impl Regions {
    /// The ring that has the region `id` open, and the region's index among that ring's.
    #[inline(always)]
    fn find(&self, id: RegionId) -> Option<(RingIndex, usize)> {
        let ring = id.ring().into();
        Some((ring, self.open.get(ring)?.regions.iter().rposition(|region| region.id == id)?))
    }

    /// `site`, or none if it is only left over from the open region. `depth` frames lie around it.
    ///
    /// In a GCC program, libomp keeps the region's address through the primary thread's closing barrier, and
    /// gives it to the first construct of a task that runs there.
    #[inline(always)]
    pub fn own_site_at(
        &self,
        engine: &Engine,
        ring: RingIndex,
        depth: usize,
        site: SiteId,
    ) -> SiteId {
        let innermost = self.open.get(ring).and_then(|opened| opened.regions.last());
        let is_left_over = innermost.is_some_and(|region| region.site == site)
            && (engine.frames(ring)[..depth].iter().rfind(|frame| !frame.family.is_loose()))
                .is_some_and(|frame| frame.family == Family::Task);
        if is_left_over { SiteId::NONE } else { site }
    }

    /// The same for a construct that begins now.
    #[inline(always)]
    pub fn own_site(&self, engine: &Engine, ring: RingIndex, site: SiteId) -> SiteId {
        self.own_site_at(engine, ring, engine.frames(ring).len(), site)
    }

    /// Opens a region or a league.
    #[inline(always)]
    pub fn begin(&mut self, engine: &mut Engine, ring: RingIndex, record: Raw<'_>, time: Nanos) {
        if let Some(ParallelBegin { site, requested: size, region: id }) = record.get()
            && let frame = (Family::Parallel, id.0.into())
            && let Some(primary) = engine.plain_track(ring, frame)
            && engine.is_user_site(site)
        {
            let instance = self.add(ring, id, site, (false, false));
            engine.output.details.push(Detail::Team(Team { instance, primary, index: 0, size }));
            let name = engine.names.sited(Role::Parallel, "parallel", site);
            engine.open_plain((ring, primary), time, frame, record, site, name);
        } else {
            self.begin_slow(engine, ring, record, time);
        }
    }

    /// Adds a region that the thread opens, and returns its instance.
    #[inline(always)]
    fn add(
        &mut self,
        ring: RingIndex,
        id: RegionId,
        site: SiteId,
        (is_league, muted): (bool, bool),
    ) -> u32 {
        let opened = self.open.at(ring);
        let step = opened.recorded.step_to(id.counter(), RegionId::COUNTER_BITS);
        self.instances = self.instances.wrapping_add(step);
        opened.regions.push(OpenRegion { id, site, instance: self.instances, is_league, muted });
        self.instances
    }

    #[inline(never)]
    fn begin_slow(&mut self, engine: &mut Engine, ring: RingIndex, record: Raw<'_>, time: Nanos) {
        let ParallelBegin { site, region: id, .. } = region_fields(record);
        let is_in_runtime = engine.names.is_in_runtime(site);
        let Some(index) = engine.push(ring, (Family::Parallel, id.0.into()), record, site) else {
            return;
        };
        let thread = &mut engine.threads[ring];
        let outer = &thread.stack.frames[..index];

        // libomp gives each team of a league a region of its own, with no address.
        let in_team = outer.last().is_some_and(|frame| is_initial_task(frame) && frame.key != 0);
        // For `target nowait` it starts a second initial thread, whose region lasts until exit.
        let is_second = thread.identity.kind == thread::INITIAL
            && thread.identity.tid != engine.summary.identity.pid;
        thread.is_helper |=
            is_in_runtime && is_second && !in_team && outer.iter().all(is_initial_task);
        let muted = (in_team && site == SiteId::NONE) || (thread.is_helper && is_in_runtime);

        let span = engine.span_mut(ring, index);
        span.muted = muted;
        self.add(ring, id, span.site, (record.kind() == TeamsBegin::KIND, muted));
        engine.show(ring, index, time, |engine, _| self.describe(engine, ring, index));
    }

    pub fn describe(&mut self, engine: &mut Engine, ring: RingIndex, index: usize) -> NameId {
        let (primary, span) = (engine.track(ring), &engine.frames(ring)[index].value);
        let (record, site) = (span.record(), span.site);
        let ParallelBegin { requested: size, region: id, .. } = region_fields(record);
        let is_league = record.kind() == TeamsBegin::KIND;
        let region = self.open.at(ring).regions.iter().rfind(|region| region.id == id);
        let instance = region.map_or(0, |region| region.instance);
        engine.output.details.push(Detail::Team(Team { instance, primary, index: 0, size }));
        match is_league {
            true => engine.names.sited(Role::Teams, "teams", site),
            false => engine.names.sited(Role::Parallel, "parallel", site),
        }
    }

    /// Ends the thread's regions whose frames have closed, for their workers too.
    ///
    /// A worker reports the end of its closing barrier and its implicit task only at the next fork, however
    /// late that is. So their spans end here, and their frames stay, muted, for the late ends to find.
    #[inline(always)]
    pub fn end_closed(&mut self, engine: &mut Engine, ring: RingIndex, time: Nanos) {
        let frames = engine.frames(ring).iter();
        let still_open = frames.filter(|frame| frame.family == Family::Parallel).count();
        let opened = self.open.at(ring);
        while opened.regions.len() > still_open {
            opened.pop(|id, worker| {
                if let Some(index) = implicit_task(engine, worker, id) {
                    engine.end_span(worker, index, time);
                }
            });
        }
    }

    /// Forgets the thread's regions, and leaves their workers as they are.
    pub fn clear(&mut self, ring: RingIndex) {
        let Opened { regions, workers, .. } = self.open.at(ring);
        regions.clear();
        workers.clear();
    }

    /// Forgets the regions of a thread whose records have stopped. Their ends will not be seen, so the
    /// implicit task of a worker that is in its closing barrier ends here, with `flag`.
    pub fn abandon(&mut self, engine: &mut Engine, ring: RingIndex, time: Nanos, flag: Arg) {
        let is_closing = |frame: &Frame<FrameSpan>| {
            frame.family == Family::Sync && is_closing_barrier(frame.key as u16)
        };
        let opened = self.open.at(ring);
        while !opened.regions.is_empty() {
            opened.pop(|id, worker| {
                if let Some(index) = implicit_task(engine, worker, id)
                    && engine.frames(worker)[index..].iter().any(is_closing)
                {
                    abandon_implicit_task(engine, worker, index, time, flag);
                }
            });
        }
    }

    /// Opens an implicit or initial task.
    #[inline(always)]
    pub fn begin_implicit(
        &mut self,
        engine: &mut Engine,
        ring: RingIndex,
        record: Raw<'_>,
        time: Nanos,
    ) {
        if let Some(ImplicitBegin { index, size, region: id }) = record.get()
            && let frame = (Family::Implicit, id.0.into())
            && let Some(track) = engine.plain_track(ring, frame)
            && let Some((opener, place)) = self.find(id)
            && let opened = self.open.at(opener)
            && let OpenRegion { site, instance, muted: false, .. } = opened.regions[place]
            && let Some(primary) = engine.threads[opener].track
        {
            if opener != ring {
                opened.workers.push((place, ring));
            }
            engine.output.details.push(Detail::Team(Team { instance, primary, index, size }));
            let name = engine.names.sited(Role::ImplicitTask, "implicit task", site);
            engine.open_plain((ring, track), time, frame, record, site, name);
        } else {
            self.begin_implicit_slow(engine, ring, record, time);
        }
    }

    #[inline(never)]
    fn begin_implicit_slow(
        &mut self,
        engine: &mut Engine,
        ring: RingIndex,
        record: Raw<'_>,
        time: Nanos,
    ) {
        let mut id = implicit_fields(record).region;
        let is_initial = record.kind() == InitialBegin::KIND;
        if is_initial && self.find(id).is_none() {
            // With one team, libomp does not name the league. Any other such task is the thread's own.
            let directly_inside =
                engine.frames(ring).last().is_some_and(|frame| frame.family == Family::Parallel);
            let league =
                self.open.at(ring).regions.last().filter(|it| it.is_league && directly_inside);
            id = league.map_or(if engine.hidden { id } else { RegionId(0) }, |league| league.id);
        }
        let Some(index) = engine.push(ring, (Family::Implicit, id.0.into()), record, SiteId::NONE)
        else {
            return;
        };
        if !self.join(engine, ring, index) && is_initial {
            engine.span_mut(ring, index).muted = !engine.hidden || id.0 == 0;
        }
        engine.show(ring, index, time, |engine, _| self.describe_implicit(engine, ring, index));
    }

    /// Ties the implicit task at `index` to its region, and returns whether that is open.
    fn join(&mut self, engine: &mut Engine, ring: RingIndex, index: usize) -> bool {
        let id = RegionId(engine.frames(ring)[index].key as u32);
        let Some((primary, place)) = self.find(id) else { return false };
        let Opened { regions, workers, .. } = self.open.at(primary);
        let region = regions[place];
        if primary != ring && (!engine.hidden || !workers.contains(&(place, ring))) {
            workers.push((place, ring));
        }
        engine.threads[ring].is_helper |= engine.threads[primary].is_helper && region.muted;
        let span = engine.span_mut(ring, index);
        (span.site, span.muted) = (region.site, span.muted || region.muted);
        true
    }

    /// After a time in which regions came and went unseen: ties each of the thread's implicit tasks to its
    /// region, or mutes it if the region is over and only the worker's late end is missing.
    pub fn rejoin(&mut self, engine: &mut Engine, ring: RingIndex) {
        let mut is_over = false;
        for index in 0..engine.frames(ring).len() {
            let frame = engine.frames(ring)[index];
            if frame.family == Family::Implicit {
                is_over = !self.join(engine, ring, index) && frame.key != 0;
            } else {
                let site = frame.value.record().site().unwrap_or_default();
                let site = self.own_site_at(engine, ring, index, site);
                engine.span_mut(ring, index).site = engine.user_site_at(ring, index, site);
            }
            let is_idle = frame.family == Family::Sync && frame.key == u64::from(sync::IDLE);
            engine.span_mut(ring, index).muted |= is_over && !frame.family.is_loose() && !is_idle;
        }
    }

    pub fn describe_implicit(
        &mut self,
        engine: &mut Engine,
        ring: RingIndex,
        index: usize,
    ) -> NameId {
        let frame = &engine.frames(ring)[index];
        let ImplicitBegin { index, size, .. } = implicit_fields(frame.value.record());
        let word = if is_initial_task(frame) { "team" } else { "implicit task" };
        let site = frame.value.site;
        if let Some((primary, place)) = self.find(RegionId(frame.key as u32)) {
            let (instance, primary) =
                (self.open.at(primary).regions[place].instance, engine.track(primary));
            engine.output.details.push(Detail::Team(Team { instance, primary, index, size }));
        }
        engine.names.sited(Role::ImplicitTask, word, site)
    }

    /// Whether the closing barrier that the thread is entering is not to be shown. That is so if its region
    /// is the runtime's own, or was lost in a gap, so that nothing would tell when the barrier ends.
    #[inline(always)]
    pub fn hides_closing_barrier(&self, engine: &mut Engine, ring: RingIndex, time: Nanos) -> bool {
        let frames = engine.frames(ring);
        let Some(index) = frames.iter().rposition(|frame| frame.family == Family::Implicit) else {
            return engine.threads[ring].identity.kind == thread::WORKER;
        };
        if frames[index].value.muted {
            return true;
        }
        let is_lost = !engine.hidden && self.find(RegionId(frames[index].key as u32)).is_none();
        if is_lost {
            abandon_implicit_task(engine, ring, index, time, Arg::Unfinished);
        }
        is_lost
    }
}
