//! OpenMP on the host: which rule each record goes to.

mod barriers;
mod constructs;
mod live_tasks;
mod mutexes;
mod notices;
mod regions;
mod tasks;

use otrace_format::record::omp::{status, sync};
use otrace_format::record::{Family, MutexAcquire, OpenMpRecord, Raw, SiteId, SyncBegin, SyncEnd};
use otrace_timeline::{Arg, NameId, Nanos};

use self::barriers::Barriers;
pub(crate) use self::barriers::MAX_COMPARED_BARRIERS;
use self::constructs::{describe_masked, describe_sync, describe_work};
use self::mutexes::Mutexes;
use self::notices::{
    describe_cancel, describe_dependence, describe_dispatch, describe_error, describe_lock,
    is_of_new_task, notice,
};
use self::regions::{Regions, exit_in_closing_barrier, is_closing_barrier, region_fields};
use self::tasks::{TaskGraph, has_task_open_in_wait};
use crate::engine::{Engine, HoldKind, Model, RingIndex};

/// The OpenMP model.
#[derive(Clone, Default, PartialEq)]
pub(super) struct OpenMp {
    regions: Regions,
    tasks: TaskGraph,
    mutexes: Mutexes,
    barriers: Barriers,
}

impl OpenMp {
    #[inline(always)]
    pub fn apply(
        &mut self,
        engine: &mut Engine,
        ring: RingIndex,
        record: OpenMpRecord<'_>,
        raw: Raw<'_>,
        time: Nanos,
    ) {
        use OpenMpRecord as R;
        let Self { regions, tasks, mutexes, barriers } = self;
        match record {
            R::ParallelBegin(_) | R::TeamsBegin(_) => {
                barriers.begin_region(ring, region_fields(raw).region);
                regions.begin(engine, ring, raw, time)
            }
            R::ParallelEnd(_) => {
                barriers.end_region(ring);
                tasks.end_region(engine, ring, time);
                engine.close(ring, time, Family::Parallel);
                regions.end_closed(engine, ring, time);
            }
            R::ImplicitBegin(&task) => {
                barriers.begin_implicit(engine, ring, task.region);
                regions.begin_implicit(engine, ring, raw, time)
            }
            R::InitialBegin(_) => regions.begin_implicit(engine, ring, raw, time),
            R::ImplicitEnd(_) => {
                barriers.lose_count(ring);
                engine.close(ring, time, Family::Implicit);
            }

            R::WorkBegin(&work) => engine.open(
                ring,
                time,
                (Family::Work, work.kind.into()),
                raw,
                regions.own_site(engine, ring, work.site),
                #[inline(always)]
                move |engine, site| describe_work(engine, work, site),
            ),
            R::WorkEnd(_) => {
                barriers.end_work(engine, ring);
                engine.close(ring, time, Family::Work);
            }
            R::MaskedBegin(&masked) => {
                let site = regions.own_site(engine, ring, masked.site);
                engine.open(ring, time, (Family::Masked, 0), raw, site, describe_masked)
            }
            R::MaskedEnd(_) => _ = engine.close(ring, time, Family::Masked),
            R::SyncBegin(&wait) => self.begin_sync(engine, ring, wait, raw, time),
            R::SyncEnd(&wait) => {
                if has_task_open_in_wait(engine, ring) {
                    tasks.end_unreported(engine, ring, time);
                }
                match wait.kind {
                    sync::DEPENDENCES => tasks.dependences_met(engine, ring, time),
                    sync::TASKGROUP => engine.threads[ring].frameless = None,
                    _ => {}
                }
                engine.close(ring, time, Family::Sync);
            }

            R::Taskgroup(&group) => {
                let site = regions.own_site(engine, ring, group.site);
                notice(engine, ring, time, site, |engine| {
                    // A `taskloop` is given no site, but the taskgroup that it implies is.
                    let group = (engine.user_site(ring, site), engine.frames(ring).len());
                    engine.threads[ring].frameless = Some(group);
                    "begin taskgroup"
                })
            }
            R::TaskCreate(&create) => {
                let site = regions.own_site(engine, ring, create.task.site());
                tasks.create(engine, ring, create.task, site, time)
            }
            R::TaskSwitch(_) | R::TaskEnd(_) | R::TaskSchedule(_) => {
                tasks.schedule(engine, regions, ring, raw, time)
            }
            R::TaskFulfill(&fulfill) => {
                if fulfill.task.byte() != status::EARLY_FULFILL {
                    tasks.finish(engine, ring, fulfill.task.id(), time);
                }
                let site = regions.own_site(engine, ring, fulfill.task.site());
                notice(engine, ring, time, site, |_| "fulfill")
            }
            R::Dependence(&dependence) => {
                let of_task = is_of_new_task(engine, ring, dependence);
                let site = if of_task { tasks.created_site(ring) } else { SiteId::NONE };
                notice(engine, ring, time, site, |engine| describe_dependence(engine, dependence))
            }
            R::TaskEdge(&edge) => tasks.add_edge(engine, ring, edge),

            R::MutexAcquire(&request) => {
                let site = regions.own_site(engine, ring, request.site);
                mutexes.request(ring, raw.ticks(), MutexAcquire { site, ..request })
            }
            R::MutexAcquired(&acquired) => {
                let site = regions.own_site(engine, ring, acquired.site);
                mutexes.acquired(engine, ring, acquired, site, time)
            }
            R::MutexReleased(&released) => {
                engine.release(ring, HoldKind::Mutex, { released.lock }.0, time)
            }
            R::NestLock(&nest) => {
                mutexes.forget_request(ring);
                let word = if nest.endpoint == 1 { "nest lock again" } else { "unnest lock" };
                self.notice(engine, ring, time, nest.site, |it| describe_lock(it, nest.lock, word))
            }
            R::LockInit(&init) => self.notice(engine, ring, time, init.site, |engine| {
                describe_lock(engine, init.lock, "init lock")
            }),
            R::LockDestroy(&destroy) => {
                mutexes.destroy(destroy.lock);
                self.notice(engine, ring, time, destroy.site, |engine| {
                    describe_lock(engine, destroy.lock, "destroy lock")
                })
            }

            R::Dispatch(&chunk) => {
                self.notice(engine, ring, time, chunk.site, |it| describe_dispatch(it, chunk))
            }
            R::Flush(&flush) => self.notice(engine, ring, time, flush.site, |_| "flush"),
            R::Cancel(&cancel) => {
                barriers.lose_count(ring);
                tasks.note_cancellation(engine, ring);
                self.notice(engine, ring, time, cancel.site, |it| describe_cancel(it, cancel))
            }
            R::Error(&error) => {
                self.notice(engine, ring, time, error.site, |it| describe_error(it, error))
            }
        }
    }

    /// The name of the frame at `index`, which `record` opened. Its details are left pending.
    pub fn describe(
        &mut self,
        engine: &mut Engine,
        ring: RingIndex,
        index: usize,
        record: OpenMpRecord<'_>,
    ) -> NameId {
        use OpenMpRecord as R;
        let site = engine.frames(ring)[index].value.site;
        match record {
            R::ParallelBegin(_) | R::TeamsBegin(_) => self.regions.describe(engine, ring, index),
            R::ImplicitBegin(_) | R::InitialBegin(_) => {
                self.regions.describe_implicit(engine, ring, index)
            }
            R::WorkBegin(&work) => describe_work(engine, work, site),
            R::MaskedBegin(_) => describe_masked(engine, site),
            R::SyncBegin(&wait) => describe_sync(engine, wait, site),
            R::TaskSwitch(_) | R::TaskEnd(_) | R::TaskSchedule(_) => {
                self.tasks.describe(engine, ring, index)
            }
            R::ParallelEnd(_)
            | R::ImplicitEnd(_)
            | R::WorkEnd(_)
            | R::MaskedEnd(_)
            | R::SyncEnd(_)
            | R::Taskgroup(_)
            | R::TaskCreate(_)
            | R::TaskFulfill(_)
            | R::Dependence(_)
            | R::TaskEdge(_)
            | R::MutexAcquire(_)
            | R::MutexAcquired(_)
            | R::MutexReleased(_)
            | R::NestLock(_)
            | R::LockInit(_)
            | R::LockDestroy(_)
            | R::Dispatch(_)
            | R::Flush(_)
            | R::Cancel(_)
            | R::Error(_) => unreachable!("this record opens no frame"),
        }
    }

    /// Whether `record` must be replayed in turn with other threads' records, though its kind need not be.
    ///
    /// Another thread may be about to report the end of the task that is open in this wait. And a barrier's site
    /// is compared with that of the first thread to enter it.
    #[inline(always)]
    pub fn joins_threads(engine: &Engine, ring: RingIndex, record: Raw<'_>) -> bool {
        record.get::<SyncEnd>().is_some() && has_task_open_in_wait(engine, ring)
            || record.get::<SyncBegin>().is_some_and(|wait| wait.kind == sync::BARRIER_EXPLICIT)
    }

    /// How many tasks and locks it keeps.
    pub fn items(&self) -> usize {
        self.tasks.items() + self.mutexes.items()
    }

    /// Whether explicit barriers are counted, and whether an open region has had more than are counted.
    pub fn barrier_counting(&self) -> (bool, bool) {
        self.barriers.counting()
    }

    /// Whether the task `id` has been created and is not over.
    pub fn is_task_live(&self, id: u64) -> bool {
        self.tasks.is_live(id)
    }

    /// Opens a frame for a task that a segment says was running, whatever else the thread has open.
    pub fn restore_task(
        &mut self,
        engine: &mut Engine,
        ring: RingIndex,
        raw: Raw<'_>,
        time: Nanos,
    ) {
        self.tasks.begin(engine, &self.regions, ring, raw, time);
    }

    #[inline(always)]
    fn begin_sync(
        &mut self,
        engine: &mut Engine,
        ring: RingIndex,
        wait: SyncBegin,
        raw: Raw<'_>,
        time: Nanos,
    ) {
        let frame = (Family::Sync, wait.kind.into());
        let site = self.regions.own_site(engine, ring, wait.site);
        let site = self.barriers.site(engine, ring, wait.kind, site);
        if is_closing_barrier(wait.kind) && self.regions.hides_closing_barrier(engine, ring, time) {
            if let Some(index) = engine.push(ring, frame, raw, site) {
                engine.span_mut(ring, index).muted = true;
            }
        } else {
            engine.open(
                ring,
                time,
                frame,
                raw,
                site,
                #[inline(always)]
                move |engine, site| describe_sync(engine, wait, site),
            );
        }
    }

    /// A [`notice`] at a site that the runtime gave.
    #[inline(never)]
    fn notice(
        &self,
        engine: &mut Engine,
        ring: RingIndex,
        time: Nanos,
        site: SiteId,
        describe: impl FnOnce(&mut Engine) -> &'static str,
    ) {
        let site = self.regions.own_site(engine, ring, site);
        notice(engine, ring, time, site, describe);
    }
}

impl Model for OpenMp {
    fn before_pause(&mut self, engine: &mut Engine, ring: RingIndex, time: Nanos) {
        self.mutexes.interrupt_wait(engine, ring, time, Arg::Clipped);
    }

    fn events_missed(&mut self, engine: &mut Engine) {
        self.tasks.forget_all();
        for (ring, thread) in engine.threads.iter_mut().enumerate() {
            thread.frameless = None;
            self.barriers.lose_count(ring);
        }
    }

    fn before_reveal(&mut self, engine: &mut Engine, ring: RingIndex) {
        self.regions.rejoin(engine, ring);
    }

    /// If the delayed record says that a mutex is acquired, the wait for it ended as the stall began.
    fn stall(&mut self, engine: &mut Engine, ring: RingIndex, since: Nanos) {
        self.mutexes.end_wait(engine, ring, since);
    }

    fn frames_closed(&mut self, engine: &mut Engine, ring: RingIndex, time: Nanos) {
        self.regions.end_closed(engine, ring, time);
    }

    fn before_exit(&mut self, engine: &mut Engine, ring: RingIndex, time: Nanos) {
        exit_in_closing_barrier(engine, ring, time);
    }

    fn forget_thread(&mut self, engine: &mut Engine, ring: RingIndex, time: Nanos, flag: Arg) {
        self.regions.abandon(engine, ring, time, flag);
        self.mutexes.forget_request(ring);
    }

    fn before_end(&mut self, engine: &mut Engine, ring: RingIndex, time: Nanos, flag: Arg) {
        self.mutexes.interrupt_wait(engine, ring, time, flag);
        self.regions.clear(ring);
    }
}
