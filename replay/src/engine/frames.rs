//! Opening and closing a thread's frames, and showing them as spans.
//!
//! Every frame is kept, so that ends find their begins, but not every frame is shown: none during a pause,
//! not the runtime's own, and not a worker's once its region is over.
//!
//! A `describe` function returns a span's name and leaves its details pending in the output.

use otrace_format::nesting::{Frame, MAX_LOOSE_FRAMES};
use otrace_format::record::{Family, Raw, SiteId};
use otrace_timeline::{Arg, Detail, MAX_DEPTH, NameId, Nanos, Phase, Role, TrackId};

use super::by_ring::RingIndex;
use super::state::Engine;
use super::thread::{Deferred, FrameSpan, RingThread};

// A region that has room on the stack then has room on its track too.
const _: () = assert!(MAX_LOOSE_FRAMES < MAX_DEPTH - 1);

impl Engine {
    /// The thread's open frames, outermost first.
    #[inline(always)]
    pub fn frames(&self, ring: RingIndex) -> &[Frame<FrameSpan>] {
        &self.threads[ring].stack.frames
    }

    /// What the frame at `index` holds, to change it.
    #[inline(always)]
    pub fn span_mut(&mut self, ring: RingIndex, index: usize) -> &mut FrameSpan {
        &mut self.threads[ring].stack.frames[index].value
    }

    /// Whether `site` is an address in the user's code.
    #[inline(always)]
    pub fn is_user_site(&mut self, site: SiteId) -> bool {
        site != SiteId::NONE && !self.names.is_in_runtime(site)
    }

    /// `site` if it is the user's, or else that of the construct around something at `depth`.
    ///
    /// Runtimes give no site for a worker's last barrier, and one of their own for a `taskloop`.
    #[inline(always)]
    pub fn user_site_at(&mut self, ring: RingIndex, depth: usize, site: SiteId) -> SiteId {
        if self.is_user_site(site) {
            return site;
        }
        let RingThread { frameless, stack, .. } = &self.threads[ring];
        match (*frameless, depth.checked_sub(1)) {
            (Some((site, outside)), _) if outside == depth => site,
            (_, Some(around)) => stack.frames[around].value.site,
            _ => SiteId::NONE,
        }
    }

    /// The same for something that happens now, inside all the thread's frames.
    #[inline(always)]
    pub fn user_site(&mut self, ring: RingIndex, site: SiteId) -> SiteId {
        self.user_site_at(ring, self.frames(ring).len(), site)
    }

    /// Opens a frame for `record`, and shows it unless it is to stay hidden.
    #[inline(always)]
    pub fn open(
        &mut self,
        ring: RingIndex,
        time: Nanos,
        (family, key): (Family, u64),
        record: Raw<'_>,
        site: SiteId,
        describe: impl FnOnce(&mut Self, SiteId) -> NameId,
    ) {
        let Some(track) = self.plain_track(ring, (family, key)) else {
            return self.open_slow(ring, time, (family, key), record, site, describe);
        };
        let site = self.user_site(ring, site);
        let name = describe(self, site);
        self.open_plain((ring, track), time, (family, key), record, site, name);
    }

    /// The thread's track, if a frame that opens now fits, ends no other and is shown, as nearly every one is.
    #[inline(always)]
    pub fn plain_track(&self, ring: RingIndex, (family, key): (Family, u64)) -> Option<TrackId> {
        let RingThread { stack, track, is_helper, has_split, .. } = &self.threads[ring];
        let is_plain = !(self.hidden | is_helper | has_split)
            && stack.frames.len() < MAX_LOOSE_FRAMES
            && stack.outlived_by(family, key).is_none();
        track.filter(|_| is_plain)
    }

    /// Opens and shows such a frame, at a `site` that is already the user's. Its begin takes the pending details.
    #[inline(always)]
    pub fn open_plain(
        &mut self,
        (ring, track): (RingIndex, TrackId),
        time: Nanos,
        (family, key): (Family, u64),
        record: Raw<'_>,
        site: SiteId,
        name: NameId,
    ) {
        self.output.emit(track, time, Phase::Begin, name);
        let (thread, value) = (&mut self.threads[ring], FrameSpan::new(record, site, Some(name)));
        thread.depth += 1;
        thread.stack.frames.push(Frame { family, key, value });
        thread.complete_frame(record);
    }

    /// As [`open`](Self::open), for a frame that may end another or may not be shown.
    #[cold]
    #[inline(never)]
    fn open_slow(
        &mut self,
        ring: RingIndex,
        time: Nanos,
        (family, key): (Family, u64),
        record: Raw<'_>,
        site: SiteId,
        describe: impl FnOnce(&mut Self, SiteId) -> NameId,
    ) {
        if let Some(index) = self.threads[ring].stack.outlived_by(family, key) {
            self.close_at(ring, index, time);
        }
        if let Some(index) = self.push(ring, (family, key), record, site) {
            self.show(ring, index, time, describe);
        }
    }

    /// Adds a frame for `record` without showing it. Returns its index, unless the stack is too deep.
    #[inline(always)]
    pub fn push(
        &mut self,
        ring: RingIndex,
        (family, key): (Family, u64),
        record: Raw<'_>,
        site: SiteId,
    ) -> Option<usize> {
        let depth = self.frames(ring).len();
        let site = self.user_site_at(ring, depth, site);
        let fits = self.threads[ring].stack.push(family, key, FrameSpan::new(record, site, None));
        match fits {
            true => self.threads[ring].complete_frame(record),
            false => self.too_deep += 1,
        }
        fits.then_some(depth)
    }

    /// Begins the span of the frame at `index`, unless it is to stay hidden. No frame inside it is shown.
    #[inline(always)]
    pub fn show(
        &mut self,
        ring: RingIndex,
        index: usize,
        time: Nanos,
        describe: impl FnOnce(&mut Self, SiteId) -> NameId,
    ) {
        let thread = &mut self.threads[ring];
        let frames = &mut thread.stack.frames[..=index];
        // A helper thread waits for work all its life. Only the tasks that it runs are the program's.
        let is_idling = thread.is_helper && frames.iter().all(|frame| frame.family != Family::Task);
        let FrameSpan { site, muted, .. } = frames[index].value;
        // One level is kept for a stall or a wait for a mutex.
        let is_too_deep = thread.depth >= MAX_DEPTH - 1;
        if self.hidden || muted || is_idling || is_too_deep || thread.has_split {
            frames[index].value.deferred = thread.has_split.then_some(Deferred::New);
            self.too_deep += u64::from(is_too_deep);
            return self.output.details.clear();
        }
        let (track, name) = (self.track(ring), describe(self, site));
        self.output.emit(track, time, Phase::Begin, name);
        let thread = &mut self.threads[ring];
        thread.stack.frames[index].value.name = Some(name);
        thread.depth += 1;
    }

    /// Shows all the thread's frames, which began earlier. `describe` is given a frame's index.
    pub fn show_frames_again(
        &mut self,
        ring: RingIndex,
        time: Nanos,
        mut describe: impl FnMut(&mut Self, usize) -> NameId,
    ) {
        for index in 0..self.frames(ring).len() {
            self.output.details.push(Detail::Flag(Arg::Clipped));
            self.show(ring, index, time, |engine, _| describe(engine, index));
        }
    }

    /// Shows the frames that [`end_span`](Self::end_span) split, and any that have opened inside them.
    pub fn show_split_frames(
        &mut self,
        ring: RingIndex,
        time: Nanos,
        mut describe: impl FnMut(&mut Self, usize) -> NameId,
    ) {
        if !std::mem::take(&mut self.threads[ring].has_split) {
            return;
        }
        for index in 0..self.frames(ring).len() {
            if let Some(reason) = self.span_mut(ring, index).deferred.take() {
                let clipped = (reason == Deferred::Split).then_some(Detail::Flag(Arg::Clipped));
                self.output.details.extend(clipped);
                self.show(ring, index, time, |engine, _| describe(engine, index));
            }
        }
    }

    /// Ends the span of the frame at `index`, inside which none is shown. It takes the pending details.
    #[inline(always)]
    fn hide(&mut self, ring: RingIndex, index: usize, time: Nanos) {
        let thread = &mut self.threads[ring];
        let span = &mut thread.stack.frames[index].value;
        let (Some(name), Some(track)) = (span.name.take(), thread.track) else {
            return self.output.details.clear();
        };
        if span.launched {
            self.output.details.push(Detail::Flag(Arg::LaunchOnly));
        }
        thread.depth -= 1;
        self.output.emit(track, time, Phase::End, name);
    }

    /// Ends the spans of the frame at `index` and of all inside it, each with `flag`. The frames stay.
    pub fn hide_from(&mut self, ring: RingIndex, index: usize, time: Nanos, flag: Arg) {
        for inner in (index..self.frames(ring).len()).rev() {
            self.output.details.push(Detail::Flag(flag));
            self.hide(ring, inner, time);
        }
    }

    /// Ends for good the span of the frame at `index`, and the spans that end with it. The frames stay, muted.
    /// The end of the one at `index` takes the pending details.
    ///
    /// A span that goes on is split: a region that is pushed inside a construct and popped after it, say.
    #[inline(always)]
    pub fn end_span(&mut self, ring: RingIndex, index: usize, time: Nanos) {
        let RingThread { stack, track, depth, .. } = &mut self.threads[ring];
        let frames = &mut stack.frames[index..];
        let is_plain = self.output.details.is_empty()
            && frames.iter().all(|frame| !frame.family.is_loose() && !frame.value.launched);
        let (Some(track), true) = (*track, is_plain) else {
            return self.end_span_slow(ring, index, time);
        };
        for Frame { value: span, .. } in frames.iter_mut().rev() {
            span.muted = true;
            if let Some(name) = span.name.take() {
                *depth -= 1;
                self.output.emit(track, time, Phase::End, name);
            }
        }
    }

    #[inline(never)]
    fn end_span_slow(&mut self, ring: RingIndex, index: usize, time: Nanos) {
        let pending = self.output.details.take();
        let (stack, count) = (&self.threads[ring].stack, self.frames(ring).len());
        let outermost_shown = (index..count)
            .find(|at| stack.ends_with(index, *at) && stack.frames[*at].value.name.is_some());
        for at in (index..count).rev() {
            let thread = &mut self.threads[ring];
            let ends = thread.stack.ends_with(index, at);
            let span = &mut thread.stack.frames[at].value;
            span.muted |= ends;
            if outermost_shown.is_none_or(|outermost| at < outermost) {
                continue;
            }
            if at == index {
                self.output.details.extend(pending.iter().copied());
            } else if !ends {
                span.deferred = Some(Deferred::Split);
                if !std::mem::replace(&mut thread.has_split, true) {
                    self.unsettled.push((ring, time));
                }
                self.output.details.push(Detail::Flag(Arg::Clipped));
            }
            self.hide(ring, at, time);
        }
    }

    /// Closes the frame at `index`, whose end takes the pending details.
    #[inline(always)]
    pub fn close_at(&mut self, ring: RingIndex, index: usize, time: Nanos) {
        if index + 1 == self.frames(ring).len() {
            self.hide(ring, index, time);
            self.threads[ring].stack.frames.pop();
        } else {
            self.close_several(ring, index, time);
        }
    }

    #[cold]
    fn close_several(&mut self, ring: RingIndex, index: usize, time: Nanos) {
        self.end_span(ring, index, time);
        self.threads[ring].stack.close(index);
        self.unsettled.push((ring, time));
    }

    /// Closes the innermost frame of `family`, and returns whether there was one. Its end takes the pending
    /// details.
    #[inline(always)]
    pub fn close(&mut self, ring: RingIndex, time: Nanos, family: Family) -> bool {
        let thread = &mut self.threads[ring];
        let top = thread.stack.plainly_ended_by(family).filter(|top| !top.value.launched);
        let (Some(name), Some(track)) = (top.map(|top| top.value.name), thread.track) else {
            return self.close_slow(ring, time, family);
        };
        thread.stack.frames.pop();
        if let Some(name) = name {
            thread.depth -= 1;
            self.output.emit(track, time, Phase::End, name);
        } else {
            self.output.details.clear();
        }
        true
    }

    #[inline(never)]
    fn close_slow(&mut self, ring: RingIndex, time: Nanos, family: Family) -> bool {
        let stack = &mut self.threads[ring].stack;
        let was_too_deep = stack.ends_too_deep(family);
        let Some(index) = stack.ended_by(family).filter(|_| !was_too_deep) else {
            self.output.details.clear();
            return was_too_deep;
        };
        self.close_at(ring, index, time);
        true
    }

    /// Closes a region or range that the program pops, and marks a pop that has no push.
    #[inline(always)]
    pub fn pop(&mut self, ring: RingIndex, time: Nanos, family: Family) {
        if !self.close(ring, time, family) && !self.threads[ring].had_gap {
            self.instant(ring, time, |engine| {
                engine.names.plain(Role::Notice, "pop without a push")
            });
        }
    }

    /// Ends all the thread's spans with `flag` and drops its frames and holds, whose ends will not be seen.
    pub fn drop_frames(&mut self, ring: RingIndex, time: Nanos, flag: Arg) {
        self.hide_from(ring, 0, time, flag);
        self.hide_holds(ring, time, flag);
        self.threads[ring].stack.clear();
        self.threads[ring].holds.clear();
    }
}
