//! Finds the few records of a chunk that can change what is open after it.
//!
//! Nearly every begin has its end a few records on, with only such pairs between. Those cancel out, for a
//! compare and a table look-up each, and only the rest need the nesting rules.

use crate::codec::MAX_CHUNK_SLOTS;
use crate::nesting::proves_work_over;
use crate::record::*;

/// An entry is a record's place in the chunk, above the kind that cancels it or one of these.
type Entry = u32;
/// Nothing cancels it.
const STAYS: Entry = 0x100;
/// With it on top, no worksharing frame can be, so a barrier has none to end.
const CLEAR: Entry = 0x200;
/// It ends any such frame, so the same holds after its own end.
const PROOF: Entry = 0x400;

/// These are not entries, but say what to do with a kind.
const IGNORE: Entry = 0x800;
const MAY_PROVE: Entry = 0x1000;
const SPECIAL: Entry = 0x2000;

const ACTIONS: [u16; 256] = {
    let pairs = [
        (ParallelBegin::KIND, ParallelEnd::KIND, CLEAR),
        (ImplicitBegin::KIND, ImplicitEnd::KIND, CLEAR),
        (WorkBegin::KIND, WorkEnd::KIND, MAY_PROVE),
        (MaskedBegin::KIND, MaskedEnd::KIND, MAY_PROVE | CLEAR),
        (SyncBegin::KIND, SyncEnd::KIND, MAY_PROVE | CLEAR),
        (TargetBegin::KIND, TargetEnd::KIND, CLEAR),
        (SubmitBegin::KIND, SubmitEnd::KIND, CLEAR),
        (DataBegin::KIND, DataEnd::KIND, CLEAR),
        (KernelBegin::KIND, KernelEnd::KIND, CLEAR),
        (FenceBegin::KIND, FenceEnd::KIND, CLEAR),
        (CopyBegin::KIND, CopyEnd::KIND, CLEAR),
        (RegionPush::KIND, RegionPop::KIND, 0),
        (RangeBegin::KIND, RangeEnd::KIND, 0),
    ];
    let ignored = [
        TaskCreate::KIND,
        Dependence::KIND,
        TaskEdge::KIND,
        MutexAcquire::KIND,
        Dispatch::KIND,
        Launch::KIND,
        Stall::KIND,
        UserMark::KIND,
        KokkosMark::KIND,
    ];
    let (mut table, mut index) = ([(SPECIAL | STAYS) as u16; 256], 0);
    while index < pairs.len() {
        table[pairs[index].0 as usize] = pairs[index].1 as u16 | pairs[index].2 as u16;
        index += 1;
    }
    index = 0;
    while index < ignored.len() {
        table[ignored[index] as usize] = IGNORE as u16;
        index += 1;
    }
    table
};

pub(super) struct Sieve {
    /// Entry 0 stands for all that came before the chunk.
    entries: Box<[Entry; 2 * MAX_CHUNK_SLOTS]>,
    /// For the task switches among the entries, the task that was left.
    left: Vec<(usize, u64)>,
}

impl Default for Sieve {
    fn default() -> Self {
        Self {
            entries: vec![0; 2 * MAX_CHUNK_SLOTS].try_into().expect("the length is the array's"),
            left: Vec::new(),
        }
    }
}

impl Sieve {
    /// The places of the whole records of `slots` that do not cancel out, and the place of its last one.
    ///
    /// `running` is the task to which the thread last turned, if that is known.
    pub fn sift(
        &mut self,
        slots: &[Slot],
        running: &mut Option<u64>,
    ) -> (impl Iterator<Item = usize> + use<'_>, Option<usize>) {
        let entries = &mut *self.entries;
        let (mut at, mut last, mut depth, mut top) = (0, usize::MAX, 0, STAYS);
        self.left.clear();
        while let Some(record) = Raw::first(&slots[at.min(slots.len())..]) {
            let kind = record.kind();
            (last, at) = (at, at + record.slots().len());
            let mut action = Entry::from(ACTIONS[usize::from(kind)]);
            let mut cancels = Entry::from(kind) == top & 0x1ff;
            if !cancels && action >= IGNORE {
                if action == IGNORE {
                    continue;
                } else if action & MAY_PROVE != 0 {
                    // It may be what ends a `single` that reports no end, and then the rules must see it.
                    if top & CLEAR == 0 && proves_work_over(record) {
                        action |= STAYS | PROOF;
                    }
                } else if let Some(TaskSwitch { next }) = record.get() {
                    let left = running
                        .replace(next.id())
                        .filter(|left| *left != next.id() && next.id() != 0);
                    self.left.extend(left.map(|left| (depth + 1, left)));
                    action = STAYS | if left.is_some() { CLEAR } else { 0 };
                } else if let Some(TaskEnd { next }) = record.get() {
                    *running = Some(next.id());
                    cancels = self.left.pop_if(|left| *left == (depth, next.id())).is_some();
                } else if top & (PROOF | 0xff) == PROOF | Entry::from(kind) {
                    (action, *running) = (STAYS | CLEAR, None);
                } else {
                    // Anything else may end the running task's frame.
                    *running = record.get::<TaskSchedule>().map(|schedule| { schedule.next }.id());
                }
            }
            if cancels {
                depth -= 1;
                top = entries[depth % entries.len()];
            } else {
                entries[depth % entries.len()] = top;
                (depth, top) = (depth + 1, (last as Entry) << 16 | action);
            }
        }
        entries[depth] = top;
        (
            entries[1..=depth].iter().map(|entry| (entry >> 16) as usize),
            (last != usize::MAX).then_some(last),
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::nesting::{Effect, Family, Stack};
    use crate::record::omp::status;

    /// The places of the frames that are open after the records at `places`.
    fn open_after(slots: &[Slot], places: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut stack = Stack::default();
        for at in places {
            let (close, open) = match Effect::of(Raw::first(&slots[at..]).unwrap()) {
                Effect::Open(family, key) => (stack.outlived_by(family, key), Some((family, key))),
                Effect::Close(family) => (stack.ended_by(family), None),
                Effect::Schedule { prior, next } => {
                    let turn = stack.turn(prior, next);
                    (turn.close, turn.open.then_some((Family::Task, next.id())))
                }
                Effect::None => (None, None),
            };
            close.into_iter().for_each(|index| stack.close(index));
            open.into_iter().for_each(|(family, key)| _ = stack.push(family, key, at));
        }
        stack.frames.iter().map(|frame| frame.value).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn what_is_left_opens_the_same(steps in proptest::collection::vec((0..14u8, 1..9u16), 0..40)) {
            // Constructs begin and end at random. Tasks nest, as tied ones do.
            let (mut slots, mut tasks, time) = (Vec::new(), vec![TaskWord(0)], Ticks(0));
            for (step, kind) in steps {
                let (site, fresh) = (SiteId(1), TaskWord::new(SiteId(1), 1, slots.len() as u32));
                match step {
                    0 | 1 => WorkBegin { site, kind, count: 0 }.append(time, &mut slots),
                    2 => WorkEnd {}.append(time, &mut slots),
                    3 | 4 => SyncBegin { site, kind }.append(time, &mut slots),
                    5 | 6 => SyncEnd { kind }.append(time, &mut slots),
                    7 => RegionPush::default().append(time, &mut slots),
                    8 => RegionPop {}.append(time, &mut slots),
                    9 => KernelBegin::default().append(time, &mut slots),
                    10 => KernelEnd {}.append(time, &mut slots),
                    11 | 12 if tasks.len() > 1 => {
                        tasks.pop();
                        TaskEnd { next: tasks[tasks.len() - 1].with(status::COMPLETE) }.append(time, &mut slots);
                    }
                    _ => {
                        tasks.push(fresh);
                        TaskSwitch { next: fresh.with(status::SWITCH) }.append(time, &mut slots);
                    }
                }
            }
            let left: Vec<_> = Sieve::default().sift(&slots, &mut Some(0)).0.collect();
            prop_assert_eq!(open_after(&slots, left.into_iter()), open_after(&slots, 0..slots.len()));
        }
    }
}
