//! Threads that are bound to fewer processors than there are threads.

use std::collections::{BTreeMap, BTreeSet};

use otrace_viewer_export::timeline::{MetaValue, Process, ProcessId};

use super::efficiency::Efficiency;
use super::findings::{Crowd, Findings};

/// The threads that may run on exactly one set of processors.
#[derive(Default)]
struct Tenants {
    threads: u64,
    processes: BTreeSet<ProcessId>,
    /// The longest that any of their processes was in parallel regions, and was recorded for.
    parallel: u64,
    runtime: u64,
}

/// Threads that ran at the same time on one host.
#[derive(Default)]
struct Group {
    /// How many processors the host has, as far as is known.
    processors: usize,
    sets: BTreeMap<Vec<u32>, Tenants>,
}

/// The ranks on a host are one group. Any other process may have run before or after, and is its own.
#[derive(Default)]
pub(super) struct Bindings(BTreeMap<(String, Option<ProcessId>), Group>);

impl Bindings {
    /// Notes the processors that each of a process's working threads may use.
    pub(super) fn add(&mut self, process: &Process, threads: &[&[u32]], whole: &Efficiency) {
        let alone = process.rank.is_none().then_some(process.id);
        let group = self.0.entry((process.host.clone(), alone)).or_default();
        for (key, value) in &process.metadata {
            if let ("host.cpus", MetaValue::Integer(count)) = (key.as_str(), value) {
                group.processors = group.processors.max(*count as usize);
            }
        }
        for cpus in threads.iter().filter(|cpus| !cpus.is_empty()) {
            let tenants = group.sets.entry(cpus.to_vec()).or_default();
            tenants.threads += 1;
            tenants.processes.insert(process.id);
            tenants.parallel = tenants.parallel.max(whole.parallel);
            tenants.runtime = tenants.runtime.max(whole.runtime);
        }
    }

    pub(super) fn judge(&self, findings: &mut Findings) {
        let mut crowds = Vec::new();
        for ((host, _), Group { processors, sets }) in &self.0 {
            let used = sets.keys().flatten().collect::<BTreeSet<_>>().len();
            // Threads that may run anywhere are not bound, however many they are.
            for cpus in sets.keys().filter(|cpus| cpus.len() < used.max(*processors).max(2)) {
                let within = |set: &[u32]| set.iter().all(|cpu| cpus.binary_search(cpu).is_ok());
                let mut all = Tenants::default();
                for (_, tenants) in sets.iter().filter(|(set, _)| within(set)) {
                    all.threads += tenants.threads;
                    all.processes.extend(&tenants.processes);
                    all.parallel = all.parallel.max(tenants.parallel);
                    all.runtime = all.runtime.max(tenants.runtime);
                }
                // One process's threads compete only in its parallel regions; ranks do throughout.
                let shared =
                    if all.processes.len() > cpus.len() { all.runtime } else { all.parallel };
                let Tenants { threads, processes, runtime, .. } = all;
                if threads > cpus.len() as u64 {
                    let stake = shared - shared / threads * cpus.len() as u64;
                    crowds.push(Crowd { host, cpus, threads, processes, stake, runtime });
                }
            }
        }
        findings.oversubscription(&crowds);
    }
}
