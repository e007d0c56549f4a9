//! The tasks that have been created and are not over.
//!
//! Most tasks are over before their creator has made a few hundred more. So a task goes to a small table, at the
//! place of its counter, and moves to a hash map only if a later one needs that place.

use foldhash::HashMap;
use otrace_format::record::{SiteId, TaskWord};
use otrace_timeline::{FlowId, Task};

const PLACES: usize = 512;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct LiveTask {
    pub task: Task,
    pub site: SiteId,
    /// The arrow from its creation, until it first runs.
    pub arrow: Option<FlowId>,
    /// The key of the region in which it was created.
    pub region: u32,
    /// The ring of the thread that ran its latest fragment.
    pub runner: u16,
}

/// By the tasks' ids.
#[derive(Clone)]
pub(super) struct LiveTasks {
    recent: Box<[Option<(u64, LiveTask)>; PLACES]>,
    older: HashMap<u64, LiveTask>,
    count: usize,
}

impl Default for LiveTasks {
    fn default() -> Self {
        Self { recent: Box::new([None; PLACES]), older: HashMap::default(), count: 0 }
    }
}

impl PartialEq for LiveTasks {
    fn eq(&self, other: &Self) -> bool {
        self.count == other.count && self.iter().all(|(id, task)| other.get(id) == Some(task))
    }
}

#[inline(always)]
fn place(id: u64) -> usize {
    let word = TaskWord(id);
    (word.counter() as usize + 197 * usize::from(word.ring())) % PLACES
}

impl LiveTasks {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.count
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &LiveTask)> {
        let recent = self.recent.iter().flatten().map(|(id, task)| (*id, task));
        recent.chain(self.older.iter().map(|(id, task)| (*id, task)))
    }

    pub fn get(&self, id: u64) -> Option<&LiveTask> {
        match &self.recent[place(id)] {
            Some((held, task)) if *held == id => Some(task),
            _ => self.older.get(&id),
        }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, id: u64) -> Option<&mut LiveTask> {
        match &mut self.recent[place(id)] {
            Some((held, task)) if *held == id => Some(task),
            _ => self.older.get_mut(&id),
        }
    }

    #[inline(always)]
    pub fn insert(&mut self, id: u64, task: LiveTask) {
        if self.recent[place(id)].is_some() || !self.older.is_empty() {
            self.make_room(id);
        }
        self.recent[place(id)] = Some((id, task));
        self.count += 1;
    }

    #[inline(never)]
    fn make_room(&mut self, id: u64) {
        self.remove(id);
        self.older.extend(self.recent[place(id)].take());
    }

    #[inline(always)]
    pub fn remove(&mut self, id: u64) {
        let is_recent = self.recent[place(id)].take_if(|(held, _)| *held == id).is_some();
        self.count -= usize::from(is_recent || self.older.remove(&id).is_some());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_that_share_a_place_are_all_kept_in_whatever_order_they_come() {
        let id = |nth: u32| TaskWord::new(SiteId(1), 1, nth * PLACES as u32).id();
        let with = |order: [u32; 4]| {
            let mut tasks = LiveTasks::default();
            for serial in order {
                let task = Task { creator: 0, serial };
                let live = LiveTask { task, site: SiteId(1), arrow: None, region: 0, runner: 0 };
                tasks.insert(id(serial), live);
            }
            tasks
        };
        let (mut tasks, other) = (with([1, 2, 3, 1]), with([3, 2, 2, 1]));
        assert!(tasks == other && tasks.len() == 3);
        [1, 2, 2].into_iter().for_each(|nth| tasks.remove(id(nth)));
        let left = Vec::from_iter(tasks.iter().map(|(id, live)| (id, live.task.serial)));
        assert!(tasks != other && tasks.len() == 1 && left == [(id(3), 3)]);
    }
}
