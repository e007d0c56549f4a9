//! What makes two spans the same region, within a process and across processes.

use std::cmp::Ordering;
use std::ops::Deref;
use std::sync::Arc;

use foldhash::HashMap;
use otrace_timeline::{Activity, Category, Name, NameId, Process, Role};
use serde_json::{Value, json};

/// A name that is independent of any process's table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site(Arc<Name>);

impl Site {
    pub fn new(process: &Process, name: NameId) -> Self {
        let mut name = process.names[name].clone();
        // One label is one kernel, even if the program uses it for both a `parallel_for` and a reduction.
        if name.role.category() == Category::KokkosKernel {
            name.role = Role::KokkosFor;
        }
        Site(Arc::new(name))
    }

    /// A sampled function, whichever of its lines is running.
    pub fn function(name: &Name) -> Self {
        Site(Arc::new(Name {
            text: name.text.clone(),
            full: None,
            role: name.role,
            location: None,
        }))
    }

    /// The time outside any span that follows `before` and leads up to `after`. `None` is the edge of the
    /// timeline.
    pub fn between(before: Option<&Name>, after: Option<&Name>) -> Self {
        let phrase = |part: fn(&Name) -> &str| match (before, after) {
            (Some(before), Some(after)) if before == after => {
                format!("between one {} and the next", before.text)
            }
            _ => {
                let (from, to) = (before.map_or("the start", part), after.map_or("the end", part));
                format!("between {from} and {to}")
            }
        };
        let full = phrase(|name| &name.text);
        let is_one_function = before.map(function_or_label) == after.map(function_or_label);
        let text = if is_one_function { full.clone() } else { phrase(function_or_label) };
        let places = [after, before].into_iter().flatten().flat_map(|name| &name.location);
        let location = places.min_by_key(|place| place.file.is_empty()).cloned();
        let full = Some(full).filter(|full| *full != text);
        Site(Arc::new(Name { text, full, role: Role::Between, location }))
    }

    /// As in `in parallel solve cg.c:42`, or `between read and solve`.
    pub fn as_place(&self) -> String {
        if self.role == Role::Between { self.text.clone() } else { format!("in {}", self.text) }
    }

    /// As in `/src/cg.c:42`, if the file is known.
    pub fn source_line(&self) -> Option<String> {
        let place = self.location.as_ref().filter(|place| !place.file.is_empty())?;
        Some(if place.line == 0 {
            place.file.clone()
        } else {
            format!("{}:{}", place.file, place.line)
        })
    }

    /// Whether its self time is waiting, in the process or in MPI.
    pub fn is_wait(&self) -> bool {
        match self.role.activity() {
            Activity::Barrier | Activity::Wait | Activity::Mpi => true,
            Activity::Work | Activity::ImplicitTask | Activity::Task | Activity::Fork => false,
        }
    }

    /// The fields that describe it in JSON.
    pub fn to_json(&self) -> Value {
        let place = self.location.as_ref();
        json!({
            "name": self.text,
            "category": (self.role != Role::Between).then(|| self.role.category().as_str()),
            "full_name": self.full,
            "file": place.map(|place| &place.file).filter(|file| !file.is_empty()),
            "line": place.map(|place| place.line).filter(|line| *line > 0),
        })
    }

    fn key(&self) -> impl Ord {
        let place = self.location.as_ref().map(|place| (&place.file, place.line, &place.function));
        (&self.text, self.role, &self.full, place)
    }
}

fn function_or_label(name: &Name) -> &str {
    // A call that sets MPI up or shuts it down says more than the function that makes it.
    if matches!(name.role, Role::MpiInit | Role::MpiFinalize) {
        return name.text.split(' ').next().unwrap_or_default();
    }
    name.location.as_ref().map_or(&name.text, |place| &place.function)
}

impl Deref for Site {
    type Target = Name;

    fn deref(&self) -> &Name {
        &self.0
    }
}

impl Ord for Site {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Site {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Maps each of a process's names to the lowest id of the same site, and to its role.
#[derive(Default)]
pub struct SiteIds {
    known: Vec<(NameId, Role)>,
    first_ids: HashMap<Site, NameId>,
}

impl SiteIds {
    #[inline]
    pub fn get(&mut self, process: &Process, name: NameId) -> (NameId, Role) {
        match self.known.get(name.0 as usize) {
            Some(known) => *known,
            None => self.look_up_slow(process, name),
        }
    }

    #[cold]
    fn look_up_slow(&mut self, process: &Process, name: NameId) -> (NameId, Role) {
        self.known.extend((self.known.len() as u32..=name.0).map(NameId).map(|name| {
            let site = Site::new(process, name);
            let role = site.role;
            (*self.first_ids.entry(site).or_insert(name), role)
        }));
        self.known[name.0 as usize]
    }
}

/// Names the rows of one table. Stretches between the same two functions get their full names.
pub fn distinct_names<'a>(sites: impl Iterator<Item = &'a Site>) -> impl Fn(&Site) -> String {
    let mut counts = HashMap::<String, u32>::default();
    sites.for_each(|site| *counts.entry(site.text.clone()).or_default() += 1);
    move |site| {
        let is_repeated = site.role == Role::Between && counts.get(&site.text) > Some(&1);
        site.full.as_ref().filter(|_| is_repeated).unwrap_or(&site.text).clone()
    }
}
