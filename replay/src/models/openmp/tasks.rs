//! Explicit tasks: their fragments, and the arrows from their creation and along their dependences.

use foldhash::HashMap;
use otrace_format::nesting::{Frame, Turn, turn_of};
use otrace_format::record::omp::status;
use otrace_format::record::{Family, Raw, SiteId, TaskEdge, TaskWord};
use otrace_timeline::{Arg, Detail, FlowId, NameId, Nanos, Role, Task};

use super::live_tasks::{LiveTask, LiveTasks};
use super::regions::{Regions, implicit_fields};
use crate::engine::{ByRing, Engine, FrameSpan, RecordedCount, RingIndex, RingThread, thread_flow};

/// Beyond this many tasks that are created and not over, further ones have spans but no arrows.
const MAX_LIVE: usize = 1 << 20;

/// The most arrows that leave one task. An event has room for 65,535 details.
const MAX_ARROWS: usize = 60_000;

/// What can wait for a task: another task's id, or the id of a thread's wait for dependences.
type Successor = u64;

#[derive(Clone, Default, PartialEq)]
pub(super) struct TaskGraph {
    /// The site of the task that each thread created last.
    created_site: ByRing<SiteId>,
    live: LiveTasks,
    /// What waits for each live task.
    successors: HashMap<u64, Vec<Successor>>,
    /// For each successor that has yet to run, the arrows from the tasks that it waited for.
    arrows: HashMap<Successor, Vec<FlowId>>,
    /// The keys of the open regions in which something was cancelled.
    cancelled_regions: Vec<u32>,
    /// How many tasks each thread has created. One count for all would depend on how their records interleave.
    created: ByRing<(u64, RecordedCount)>,
}

/// The serial number and the arrow of a thread's `nth` task. Threads' serial numbers start far apart.
#[inline(always)]
fn identify(ring: RingIndex, nth: u64) -> (u32, FlowId) {
    let first = (ring as u32).wrapping_sub(1).wrapping_mul(0x9e37_79b9);
    (first.wrapping_add(nth as u32), thread_flow(ring, nth))
}

/// The id of the wait for dependences that is the thread's innermost frame. No task has such an id.
fn wait_id(engine: &Engine, ring: RingIndex) -> Successor {
    1 << 60 | (engine.frames(ring).len() as u64) << 16 | ring as u64
}

/// The frame of the thread's innermost implicit task. Its key is that of its region.
fn implicit_task(engine: &Engine, ring: RingIndex) -> Option<&Frame<FrameSpan>> {
    engine.frames(ring).iter().rfind(|frame| frame.family == Family::Implicit)
}

/// Whether the thread's innermost frame is a task that it began in a wait.
#[inline(always)]
pub(super) fn has_task_open_in_wait(engine: &Engine, ring: RingIndex) -> bool {
    matches!(engine.frames(ring), [.., wait, task] if task.family == Family::Task && wait.family == Family::Sync)
}

/// Whether the runtime says that `prior` was running, though the thread has a task open directly inside that.
#[inline(always)]
fn has_task_open_in(engine: &Engine, ring: RingIndex, prior: u64) -> bool {
    let [outer @ .., top] = engine.frames(ring) else { return false };
    let around = outer.iter().rfind(|it| matches!(it.family, Family::Task | Family::Implicit));
    let around = around.filter(|frame| frame.family == Family::Task).map_or(0, |frame| frame.key);
    top.family == Family::Task && top.key != prior && around == prior
}

impl TaskGraph {
    /// Forgets every task, when their ends may go unseen.
    pub fn forget_all(&mut self) {
        *self = Self { created: std::mem::take(&mut self.created), ..Self::default() };
    }

    /// How many tasks it keeps.
    pub fn items(&self) -> usize {
        self.live.len() + self.successors.len() + self.arrows.len()
    }

    pub fn is_live(&self, id: u64) -> bool {
        self.live.get(id).is_some()
    }

    /// The site of the task that the thread created last.
    pub fn created_site(&self, ring: RingIndex) -> SiteId {
        self.created_site.get(ring).copied().unwrap_or_default()
    }

    #[inline(always)]
    pub fn create(
        &mut self,
        engine: &mut Engine,
        ring: RingIndex,
        word: TaskWord,
        site: SiteId,
        time: Nanos,
    ) {
        engine.instant(
            ring,
            time,
            #[inline(always)]
            |engine| {
                let implicit = implicit_task(engine, ring);
                let region = implicit.map_or(0, |frame| frame.key as u32);
                let creator =
                    implicit.map_or(0, |frame| implicit_fields(frame.value.record()).index.into());
                let site = engine.user_site(ring, site);
                *self.created_site.at(ring) = site;
                let (count, recorded) = self.created.at(ring);
                *count += u64::from(recorded.step_to(word.counter(), TaskWord::COUNTER_BITS));
                let (serial, arrow) = identify(ring, *count);
                let task = Task { creator, serial };
                engine.output.details.push(Detail::Task(task));
                if self.live.len() < MAX_LIVE {
                    engine.output.details.push(Detail::FlowOut(arrow));
                    let live = LiveTask { task, site, arrow: Some(arrow), region, runner: 0 };
                    self.live.insert(word.id(), live);
                }
                let variety = match word.byte() {
                    flags if flags & 0x01 != 0 => Some("target"),
                    flags if flags & 0x08 != 0 => Some("undeferred"),
                    flags if flags & 0x10 != 0 => Some("untied"),
                    flags if flags & 0x20 != 0 => Some("final"),
                    _ => None,
                };
                let variety = variety.map(|word| Detail::Text(Arg::Kind, engine.names.word(word)));
                engine.output.details.extend(variety);
                engine.names.sited(Role::TaskCreate, "create task", site)
            },
        );
    }

    /// Follows a change of task.
    #[inline(always)]
    pub fn schedule(
        &mut self,
        engine: &mut Engine,
        regions: &Regions,
        ring: RingIndex,
        record: Raw<'_>,
        time: Nanos,
    ) {
        // Nearly always a task starts, or the innermost one ends and the thread returns to the one around it.
        if let Some((None, next)) = turn_of(record) {
            let RingThread { stack, .. } = &engine.threads[ring];
            let (turn, is_final) = (stack.turn(None, next), status::is_final(next.byte()));
            if turn == (Turn { close: None, open: true }) && !is_final {
                return self.begin(engine, regions, ring, record, time);
            }
            if let [outer @ .., top] = &stack.frames[..]
                && turn == (Turn { close: Some(outer.len()), open: false })
                && is_final
                && top.value.name.is_some()
            {
                let (id, index) = (top.key, outer.len());
                self.complete(engine, id);
                self.forget(id);
                return engine.close_at(ring, index, time);
            }
        }
        self.schedule_slow(engine, regions, ring, record, time);
    }

    #[inline(never)]
    fn schedule_slow(
        &mut self,
        engine: &mut Engine,
        regions: &Regions,
        ring: RingIndex,
        record: Raw<'_>,
        time: Nanos,
    ) {
        let Some((prior, next)) = turn_of(record) else { return };
        if prior.is_some_and(|prior| has_task_open_in(engine, ring, prior)) {
            self.end_unreported(engine, ring, time);
        }
        let stack = &engine.threads[ring].stack;
        let turn = stack.turn(prior, next);
        let running = || stack.frames.iter().rfind(|it| it.family == Family::Task).map(|it| it.key);
        if status::is_final(next.byte())
            && let Some(over) = prior.or_else(running)
        {
            let closing = turn.close.map(|index| &stack.frames[index]);
            if closing.is_some_and(|frame| frame.key == over && frame.value.name.is_some()) {
                self.complete(engine, over);
                self.forget(over);
            } else {
                self.complete_elsewhere(engine, over, time);
                self.finish(engine, ring, over, time);
            }
        }
        if let Some(index) = turn.close {
            engine.close_at(ring, index, time);
        }
        if turn.open {
            self.begin(engine, regions, ring, record, time);
        }
    }

    /// Opens a frame for the task to which `record` switches.
    #[inline(always)]
    pub fn begin(
        &mut self,
        engine: &mut Engine,
        regions: &Regions,
        ring: RingIndex,
        record: Raw<'_>,
        time: Nanos,
    ) {
        let Some((_, next)) = turn_of(record) else { return };
        let own_site = regions.own_site(engine, ring, next.site());
        let frame = (Family::Task, next.id());
        if let Some(track) = engine.plain_track(ring, frame) {
            let site = self.enter(engine, ring, next.id());
            let site = site.unwrap_or_else(|| engine.user_site(ring, own_site));
            let name = engine.names.sited(Role::Task, "task", site);
            engine.open_plain((ring, track), time, frame, record, site, name);
        } else if let Some(index) = engine.push(ring, frame, record, own_site) {
            engine.show(ring, index, time, |engine, _| self.describe(engine, ring, index));
        }
    }

    #[inline(never)]
    pub fn describe(&mut self, engine: &mut Engine, ring: RingIndex, index: usize) -> NameId {
        let created_at = self.enter(engine, ring, engine.frames(ring)[index].key);
        let span = engine.span_mut(ring, index);
        span.site = created_at.unwrap_or(span.site);
        let site = span.site;
        engine.names.sited(Role::Task, "task", site)
    }

    /// Leaves pending the details for the begin of a fragment of the task `id`. Returns the site of its creation,
    /// if that was seen: a task of a `taskloop` has none of its own, and only its creator's frames can supply one.
    #[inline(always)]
    fn enter(&mut self, engine: &mut Engine, ring: RingIndex, id: u64) -> Option<SiteId> {
        let (details, mut site) = (&mut engine.output.details, None);
        if let Some(live) = self.live.get_mut(id) {
            (site, live.runner) = (Some(live.site), ring as u16);
            details.push(Detail::Task(live.task));
            details.extend(live.arrow.take().map(Detail::FlowIn));
        }
        if !self.arrows.is_empty() {
            details.extend(self.arrows.remove(&id).into_iter().flatten().map(Detail::FlowIn));
        }
        site
    }

    /// Leaves pending the details for the end of the last fragment of the task `id`.
    #[inline(always)]
    fn complete(&mut self, engine: &mut Engine, id: u64) {
        engine.output.details.push(Detail::TaskComplete);
        if !self.successors.is_empty() {
            self.start_arrows(engine, id);
        }
    }

    #[inline(never)]
    fn start_arrows(&mut self, engine: &mut Engine, id: u64) {
        for successor in self.successors.remove(&id).into_iter().flatten().take(MAX_ARROWS) {
            let arrow = engine.output.new_flow();
            engine.output.details.push(Detail::FlowOut(arrow));
            self.arrows.entry(successor).or_default().push(arrow);
        }
    }

    /// Ends the thread's innermost frame, a task whose end the runtime has not reported on this thread.
    ///
    /// The completion of an untied task is reported by whichever thread is the last to return from one of its
    /// parts. That can be the thread of an earlier part. The thread of the last part then reports nothing,
    /// whereas the end of any other part is always reported.
    #[cold]
    pub fn end_unreported(&mut self, engine: &mut Engine, ring: RingIndex, time: Nanos) {
        let [outer @ .., task] = engine.frames(ring) else { return };
        let (index, id) = (outer.len(), task.key);
        if task.value.name.is_some() {
            self.complete(engine, id);
        }
        self.forget(id);
        engine.close_at(ring, index, time);
    }

    /// Ends the last fragment of the task `id` on the thread that ran it, if it is still open there. See
    /// [`end_unreported`](Self::end_unreported).
    #[cold]
    fn complete_elsewhere(&mut self, engine: &mut Engine, id: u64, time: Nanos) {
        let Some(runner) = self.live.get(id).map(|live| usize::from(live.runner)) else { return };
        if let [outer @ .., task] = engine.frames(runner)
            && (task.family, task.key) == (Family::Task, id)
            && task.value.name.is_some()
        {
            let index = outer.len();
            self.complete(engine, id);
            engine.end_span(runner, index, time);
        }
    }

    /// Forgets a task that is over. If it never ran, its arrows end at a mark on this thread.
    #[cold]
    pub fn finish(&mut self, engine: &mut Engine, ring: RingIndex, id: u64, time: Nanos) {
        if let Some(&LiveTask { site, arrow: Some(arrow), .. }) = self.live.get(id) {
            let dependences = self.arrows.remove(&id).into_iter().flatten();
            engine.instant(ring, time, |engine| {
                engine
                    .output
                    .details
                    .extend([arrow].into_iter().chain(dependences).map(Detail::FlowIn));
                engine.names.sited(Role::OmpNotice, "task discarded", site)
            });
        }
        self.forget(id);
    }

    /// Something is cancelled in the thread's region, so some of that region's tasks may never run.
    pub fn note_cancellation(&mut self, engine: &Engine, ring: RingIndex) {
        let region = implicit_task(engine, ring).map(|frame| frame.key as u32);
        let is_new = |region: &u32| *region != 0 && !self.cancelled_regions.contains(region);
        let region = region.filter(is_new);
        self.cancelled_regions.extend(region);
    }

    /// The thread's innermost region is about to close. libgomp does not report the tasks that it discards, so
    /// this is when they are known to be over.
    #[inline(always)]
    pub fn end_region(&mut self, engine: &mut Engine, ring: RingIndex, time: Nanos) {
        if !self.cancelled_regions.is_empty() {
            self.finish_cancelled(engine, ring, time);
        }
    }

    #[cold]
    fn finish_cancelled(&mut self, engine: &mut Engine, ring: RingIndex, time: Nanos) {
        let frame = engine.frames(ring).iter().rfind(|frame| frame.family == Family::Parallel);
        let key = frame.map_or(0, |frame| frame.key as u32);
        let Some(at) = self.cancelled_regions.iter().position(|it| *it == key) else { return };
        self.cancelled_regions.swap_remove(at);
        let left = self.live.iter().filter(|(_, live)| live.region == key);
        let mut left: Vec<_> = left.map(|(id, live)| (live.task.serial, id)).collect();
        left.sort_unstable();
        left.into_iter().for_each(|(_, id)| self.finish(engine, ring, id, time));
    }

    #[inline(always)]
    fn forget(&mut self, id: u64) {
        self.live.remove(id);
        if !self.successors.is_empty() || !self.arrows.is_empty() {
            self.successors.remove(&id);
            self.arrows.remove(&id);
        }
    }

    pub fn add_edge(
        &mut self,
        engine: &Engine,
        ring: RingIndex,
        TaskEdge { source, sink }: TaskEdge,
    ) {
        let successor = if sink.id() == 0 { wait_id(engine, ring) } else { sink.id() };
        if self.is_live(source.id()) {
            let successors = self.successors.entry(source.id()).or_default();
            // An edge is reported once for each variable that makes it.
            if successors.last() != Some(&successor) {
                successors.push(successor);
            }
        }
    }

    /// A wait for dependences ends. It began before its tasks ended, so their arrows go to a mark here.
    pub fn dependences_met(&mut self, engine: &mut Engine, ring: RingIndex, time: Nanos) {
        if let Some(arrows) = self.arrows.remove(&wait_id(engine, ring)) {
            engine.instant(ring, time, |engine| {
                engine.output.details.extend(arrows.into_iter().map(Detail::FlowIn));
                let site = engine.user_site(ring, SiteId::NONE);
                engine.names.sited(Role::OmpNotice, "dependences met", site)
            });
        }
    }
}
