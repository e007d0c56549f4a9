//! Turns each of MPI's records into its part of a span.

use foldhash::HashMap;
use otrace_format::reader::Summary;
use otrace_format::record::mpi::{MpiCall, end_flag, flag, rank};
use otrace_format::record::{
    Family, MpiBegin, MpiCollective, MpiDone, MpiEnd, MpiPolls, MpiReceive, MpiReceived, MpiRecord,
    MpiSend, Raw, SiteId, Ticks,
};
use otrace_timeline::{
    Arg, Batch, Collective, Detail, Message, MpiAction, NameId, Nanos, Phase, RequestId, Role,
};

use super::arguments::{Arguments, Subject};
use super::communicators::Communicators;
use super::matcher::Matcher;
use super::polls::{self, Polls};
use super::rank_state::RankState;
use super::roles::{operation_of, role_of};
use super::span::{CallSpan, shown_call};
use super::watcher::Watcher;
use crate::engine::{Engine, Model, RingIndex};
use crate::messages::hash;

/// The most requests that are followed at once. More can only be ones whose completions were missed.
const MAX_REQUESTS: usize = 1 << 18;

/// Whether the process had an MPI library that the recorder knows.
pub fn uses_mpi(summary: &Summary) -> bool {
    summary.dictionary.metadata().iter().any(|(key, _)| key == "mpi.library")
}

#[derive(Default)]
struct MpiThread {
    span: CallSpan,
    /// The name and end of the last call, if that was a poll that found nothing and was shown.
    empty_poll: Option<(NameId, Nanos)>,
}

#[derive(Default)]
pub(crate) struct Mpi {
    threads: Vec<MpiThread>,
    communicators: Communicators,
    matcher: Matcher,
    /// What completes each request whose posting was shown. A combined send and receive has two entries,
    /// and the receive's has `true`.
    requests: HashMap<(u32, bool), MpiAction>,
    /// For each call's name, the name of the instants at which its messages arrive.
    arrival_names: HashMap<NameId, NameId>,
    /// Keeps its memory from one such instant to the next.
    arrival_details: Vec<Detail>,
    batch_has_polls: bool,
    has_missed_events: bool,
    watcher: Option<Box<Watcher>>,
}

impl Mpi {
    pub fn new(engine: &Engine) -> Self {
        let mut mpi = Self::default();
        if engine.extent.late_start.is_some() {
            mpi.miss_events();
        }
        mpi
    }

    #[inline(never)]
    pub fn apply(
        &mut self,
        engine: &mut Engine,
        ring: RingIndex,
        record: MpiRecord<'_>,
        raw: Raw<'_>,
        time: Nanos,
    ) {
        if ring >= self.threads.len() {
            self.threads.resize_with(ring + 1, MpiThread::default);
        }
        if let Some(watcher) = &mut self.watcher {
            watcher.note(&self.communicators, ring, record, time);
        }
        let arguments = &mut self.threads[ring].span.arguments;
        match record {
            MpiRecord::MpiBegin(&begin) => self.begin(engine, ring, begin, raw, time),
            MpiRecord::MpiEnd(&end) => self.end(engine, ring, end, time),
            MpiRecord::MpiSend(&send) => self.send(engine, ring, send),
            MpiRecord::MpiReceive(&receive) => self.post_receive(engine, ring, receive),
            MpiRecord::MpiReceived(&received) => self.received(engine, ring, received),
            MpiRecord::MpiCancel(&cancel) => self.matcher.cancel(ring, cancel),
            MpiRecord::MpiCollective(&collective) => self.collective(engine, ring, collective),
            MpiRecord::MpiDone(&done) => self.done(ring, done),
            MpiRecord::MpiPolls(&polls) => self.counted_polls(engine, ring, polls),
            MpiRecord::MpiProbed(&it) => {
                // The bytes are counted where the message is received.
                arguments.add(addressed(Subject::Received, it.comm, it.world_peer, it.tag, None))
            }
            MpiRecord::MpiAwait(&it) => {
                let is_message = u32::from(it.flags) & (flag::SEND | flag::RECEIVE) != 0;
                let (peer, tag) = if is_message { (it.world_peer, it.tag) } else { (-1, -1) };
                arguments.add(addressed(Subject::Expected, it.comm, peer, tag, None));
            }
            MpiRecord::MpiTransfer(&it) => {
                let bytes = Some(it.bytes).filter(|bytes| *bytes > 0);
                arguments.add(addressed(Subject::Own, arguments.comm, it.world_peer, -1, bytes));
            }
            MpiRecord::MpiAbort(&abort) => {
                self.remark(engine, ring, format!("error code {}", { abort.code }))
            }
            MpiRecord::MpiCommunicator(_) | MpiRecord::MpiCommFree(_) => {
                self.inherit(engine, record)
            }
        }
    }

    /// Takes in a record that makes, names or frees a communicator.
    pub fn inherit(&mut self, engine: &Engine, record: MpiRecord<'_>) {
        if let MpiRecord::MpiCommunicator(&made) = record {
            self.communicators.describe(engine, made);
        } else if let MpiRecord::MpiCommFree(&freed) = record {
            self.communicators.free(freed.comm);
        }
    }

    /// The name of a call that is shown later than it began.
    pub fn describe(
        &mut self,
        engine: &mut Engine,
        ring: RingIndex,
        record: MpiRecord<'_>,
        site: SiteId,
    ) -> NameId {
        let MpiRecord::MpiBegin(&begin) = record else {
            unreachable!("this record opens no frame")
        };
        let span = &mut self.threads[ring].span;
        span.start(span.since, self.matcher.held.current(), span.arguments);
        name_of(engine, begin, site)
    }

    /// Takes a batch that the replay has filled. [`release`](Self::release) gives it back.
    pub fn hold(&mut self, mut batch: Batch) {
        if std::mem::take(&mut self.batch_has_polls) {
            batch.per_track.iter_mut().for_each(|track| polls::join(track, &batch.process));
        }
        self.matcher.hold(batch);
    }

    /// The next batch, unless its calls or arrows may still change.
    pub fn release(&mut self) -> Option<Batch> {
        let has_open_call = |batch| self.threads.iter().any(|it| it.span.batch == Some(batch));
        self.matcher.held.pop(has_open_call)
    }

    /// The ends of messages that have no arrow because their match is not certain.
    pub fn unmatched(&self) -> u64 {
        self.matcher.unmatched()
    }

    /// Says how many earlier MPI processes of the run had this one's rank.
    pub fn set_launch(&mut self, launch: u32) {
        self.communicators.launch = launch;
    }

    /// Starts to follow what [`rank_state`](Self::rank_state) needs.
    pub fn watch(&mut self) {
        let watcher = self.watcher.insert(Box::default());
        if self.has_missed_events {
            watcher.miss_events();
        }
    }

    /// Where the process stood at the end of the replay.
    pub fn rank_state(&mut self, engine: &mut Engine) -> RankState {
        self.watcher.take().unwrap_or_default().finish(engine, &self.communicators)
    }

    fn miss_events(&mut self) {
        self.has_missed_events = true;
        self.matcher.forget();
        self.watcher.iter_mut().for_each(|watcher| watcher.miss_events());
    }

    fn begin(
        &mut self,
        engine: &mut Engine,
        ring: RingIndex,
        begin: MpiBegin,
        raw: Raw,
        time: Nanos,
    ) {
        let (thread, batch) = (&mut self.threads[ring], self.matcher.held.current());
        if thread.span.batch.is_some() {
            self.matcher.end_call(ring, false);
        }
        thread.span.start(time, batch, Arguments::of(Subject::Nothing, begin.comm));
        thread.empty_poll = None;
        let describe = |engine: &mut Engine, site| name_of(engine, begin, site);
        engine.open(ring, time, (Family::Mpi, 0), raw, begin.site, describe);
    }

    fn end(&mut self, engine: &mut Engine, ring: RingIndex, end: MpiEnd, time: Nanos) {
        let has_failed = end.flags & end_flag::FAILED != 0;
        self.matcher.end_call(ring, has_failed);
        self.write_arguments(engine, ring);
        if has_failed {
            let remark = engine.names.spelt_text(format!("failed with error {}", { end.error }));
            self.threads[ring].span.at_end.push(Detail::Text(Arg::Message, remark));
        }
        let MpiThread { span, empty_poll } = &mut self.threads[ring];
        if let Some((track, name)) = shown_call(engine, ring) {
            for (action, arguments) in span.arrivals.drain(..) {
                let arrival = *self.arrival_names.entry(name).or_insert_with(|| {
                    let text = format!("message for {}", engine.process().names[name].text);
                    engine.names.spelt(Role::MpiMessage, text)
                });
                let details = &mut self.arrival_details;
                arguments.push_to(details, |comm| self.communicators.shown(engine, comm).1);
                action.push_to(details);
                engine.output.details.extend(details.drain(..));
                engine.output.emit(track, time, Phase::Instant, arrival);
            }
            if end.flags & end_flag::EMPTY != 0 {
                let inside_ns = time.since(span.since.max(engine.shown_since));
                engine.output.details.extend(Polls { count: 1, inside_ns }.details());
                (*empty_poll, self.batch_has_polls) = (Some((name, time)), true);
            }
        }
        span.batch = None;
        engine.output.details.extend(span.at_end.drain(..));
        engine.close(ring, time, Family::Mpi);
    }

    fn write_arguments(&mut self, engine: &mut Engine, ring: RingIndex) {
        let span = &mut self.threads[ring].span;
        let arguments = span.arguments;
        if shown_call(engine, ring).is_some() {
            span.amend(engine, &mut self.matcher.held, ring, |engine, details| {
                arguments.push_to(details, |comm| self.communicators.shown(engine, comm).1)
            });
        }
    }

    fn remark(&mut self, engine: &mut Engine, ring: RingIndex, text: String) {
        self.threads[ring].span.amend(engine, &mut self.matcher.held, ring, |engine, details| {
            details.push(Detail::Text(Arg::Message, engine.names.spelt_text(text)))
        });
    }

    /// Adds `action` to the call's begin. `completion` is what will end its request, if it has one.
    fn post(
        &mut self,
        engine: &mut Engine,
        ring: RingIndex,
        action: MpiAction,
        completion: Option<((u32, bool), MpiAction)>,
    ) {
        let span = &mut self.threads[ring].span;
        span.amend(engine, &mut self.matcher.held, ring, |_, details| action.push_to(details));
        if self.requests.len() == MAX_REQUESTS {
            self.requests.clear();
        }
        self.requests.extend(completion);
    }

    fn send(&mut self, engine: &mut Engine, ring: RingIndex, send: MpiSend) {
        let MpiSend { comm, peer, world_peer, tag, bytes, .. } = send;
        let Ok(peer) = u32::try_from(peer) else { return };
        let arguments = addressed(Subject::Own, comm, world_peer, tag, Some(bytes));
        self.threads[ring].span.arguments.add(arguments);
        let is_shown = shown_call(engine, ring).is_some();
        let id = self.matcher.send(&self.communicators, ring, send, is_shown);
        if is_shown {
            let (communicator, _) = self.communicators.shown(engine, comm);
            let (world_peer, request) = (world_peer.try_into().ok(), request_of(send.request));
            let message = Message { communicator, peer, world_peer, tag, bytes, request, id };
            let completion =
                request.map(|request| ((request.0, false), MpiAction::SendComplete { request }));
            self.post(engine, ring, MpiAction::Send(message), completion);
        }
    }

    fn post_receive(&mut self, engine: &mut Engine, ring: RingIndex, receive: MpiReceive) {
        let MpiReceive { comm, world_peer, tag, request, .. } = receive;
        if receive.peer == rank::NONE {
            return;
        }
        let arguments = addressed(Subject::Expected, comm, world_peer, tag, None);
        self.threads[ring].span.arguments.add(arguments);
        let has_gap = || engine.threads.iter().any(|thread| thread.gap.is_some());
        let is_whole = !(engine.hidden || self.has_missed_events && has_gap());
        self.matcher.post(ring, receive, is_whole);
        if let Some(request) = request_of(request).filter(|_| shown_call(engine, ring).is_some()) {
            let completion = ((request.0, true), MpiAction::Cancelled { request });
            self.post(engine, ring, MpiAction::ReceivePosted { request }, Some(completion));
        }
    }

    fn received(&mut self, engine: &mut Engine, ring: RingIndex, received: MpiReceived) {
        let MpiReceived { comm, peer, world_peer, tag, bytes, flags, request, .. } = received;
        if peer == rank::NONE {
            return;
        }
        let is_shown = shown_call(engine, ring).is_some();
        let id = self.matcher.received(&self.communicators, ring, received, is_shown);
        let posted = request_of(request).and_then(|_| self.requests.remove(&(request, true)));
        let span = &mut self.threads[ring].span;
        if flags & (flag::CANCELLED | flag::FAILED | flag::FREED) != 0 {
            let cancelled = posted.filter(|_| flags & flag::CANCELLED != 0);
            cancelled.inspect(|action| action.push_to(&mut span.at_end));
        } else if is_shown && let Ok(peer) = u32::try_from(peer) {
            let arguments = addressed(Subject::Received, comm, world_peer, tag, Some(bytes));
            let (communicator, _) = self.communicators.shown(engine, comm);
            let (world_peer, request) =
                (world_peer.try_into().ok(), posted.and(request_of(request)));
            let message = Message { communicator, peer, world_peer, tag, bytes, request, id };
            span.arguments.add(arguments);
            span.arrivals.push((MpiAction::Receive(message), arguments));
        }
    }

    fn collective(&mut self, engine: &mut Engine, ring: RingIndex, record: MpiCollective) {
        let MpiCollective { comm, root, world_root, ordinal, round, sent, received, .. } = record;
        let bytes = Some(if sent > 0 { sent } else { received }).filter(|bytes| *bytes > 0);
        let arguments = Arguments { root: world_root, bytes, ..Arguments::of(Subject::Own, comm) };
        self.threads[ring].span.arguments.add(arguments);
        if shown_call(engine, ring).is_none() {
            return;
        }
        let (key, request) = (self.communicators.key(comm), request_of(record.request));
        let whole = MpiAction::Collective(Collective {
            operation: operation_of(MpiCall(record.call)),
            communicator: self.communicators.shown(engine, comm).0,
            instance: if key == 0 { 0 } else { hash([key, ordinal.into(), round.into()]) },
            root: root.try_into().ok(),
            sent,
            received,
            request,
        });
        let action = request.map_or(whole, |request| MpiAction::CollectivePosted { request });
        self.post(engine, ring, action, request.map(|request| ((request.0, false), whole)));
    }

    fn done(&mut self, ring: RingIndex, MpiDone { request, flags }: MpiDone) {
        let Some(action) = self.requests.remove(&(request, false)) else { return };
        let cancelled = MpiAction::Cancelled { request: RequestId(request) };
        let action = if flags & flag::CANCELLED == 0 { action } else { cancelled };
        action.push_to(&mut self.threads[ring].span.at_end);
    }

    /// Writes a span for polls that the recorder only counted. It is joined to the one before it later.
    fn counted_polls(&mut self, engine: &mut Engine, ring: RingIndex, polls: MpiPolls) {
        let Some((name, since)) = self.threads[ring].empty_poll.take() else { return };
        let last = polls.last;
        let (end, start) = (engine.nanos(last), Ticks(last.0.saturating_sub(polls.inside)));
        let polls = Polls { count: polls.count, inside_ns: end.since(engine.nanos(start)) };
        let track = engine.track(ring);
        engine.output.emit(track, since, Phase::Begin, name);
        engine.output.details.extend(polls.details());
        engine.output.emit(track, end, Phase::End, name);
        self.batch_has_polls = true;
    }
}

impl Model for Mpi {
    fn before_pause(&mut self, engine: &mut Engine, ring: RingIndex, _: Nanos) {
        if let Some(thread) = self.threads.get_mut(ring) {
            thread.empty_poll = None;
            self.write_arguments(engine, ring);
        }
    }

    fn events_missed(&mut self, _: &mut Engine) {
        self.miss_events();
    }

    fn before_end(&mut self, engine: &mut Engine, ring: RingIndex, time: Nanos, _: Arg) {
        self.watcher.iter_mut().for_each(|watcher| watcher.end_thread(engine, ring, time));
    }

    fn forget_thread(&mut self, engine: &mut Engine, ring: RingIndex, time: Nanos, _: Arg) {
        self.before_pause(engine, ring, time);
        if let Some(thread) = self.threads.get_mut(ring) {
            thread.span.batch = None;
            self.matcher.end_call(ring, false);
            self.watcher.iter_mut().for_each(|watcher| watcher.forget_thread(ring));
        }
    }
}

pub fn name_of(engine: &mut Engine, begin: MpiBegin, site: SiteId) -> NameId {
    let call = MpiCall(begin.call);
    engine.names.sited(role_of(call), call.name(), site)
}

fn addressed(subject: Subject, comm: u32, peer: i32, tag: i32, bytes: Option<u64>) -> Arguments {
    Arguments { peer, tag, bytes, ..Arguments::of(subject, comm) }
}

fn request_of(request: u32) -> Option<RequestId> {
    Some(RequestId(request)).filter(|id| request != 0 && *id != RequestId::NONE)
}
