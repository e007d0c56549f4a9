//! Makes a report by reading every process once.

use std::sync::Mutex;

use anyhow::Result;
use otrace_timeline::pipeline::{BatchJob, Spares, Steps, read_all};
use otrace_timeline::select::{EventFilter, Selection};
use otrace_timeline::source::Source;
use otrace_timeline::{Batch, Process, Role};

use super::breakdown::TimeUse;
use super::budget::{self, BudgetReader};
use super::code::CodeReader;
use super::cost::{CostReader, budget_of};
use super::data::DataReader;
use super::findings::ProcessChecks;
use super::over_time::OverTimeReader;
use super::pauses::Pauses;
use super::profile::Profiler;
use super::ranks::Jobs;
use super::results::{ProcessSummary, Report};
use super::samples::SampleReader;
use super::subtrees::Outline;
use super::summing::{BatchSums, Summer};
use super::threads::ThreadReader;
use super::tree::Tree;
use super::usage::UsageReader;
use crate::site::{Site, SiteIds};

/// What a report works out besides its usual figures, at a cost in time and memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extra {
    /// No more.
    Nothing,
    /// The call tree.
    Tree,
    /// Each thread's time in each region.
    ByThread,
    /// The call tree, and each process's work over time.
    WebPage,
}

impl Extra {
    fn has_tree(self) -> bool {
        matches!(self, Extra::Tree | Extra::WebPage)
    }
}

impl Report {
    /// Replays the chosen part of `source`. The call tree is made only `with_tree`.
    pub fn new(source: &dyn Source, selection: &Selection, with_tree: bool) -> Result<Self> {
        Self::with(source, selection, if with_tree { Extra::Tree } else { Extra::Nothing })
    }

    /// Replays the chosen part of `source`, and also works out `extra`.
    pub fn with(source: &dyn Source, selection: &Selection, extra: Extra) -> Result<Self> {
        let source = selection.window_and_ranks().apply(source)?;
        let is_only_process = source.processes().len() == 1;
        let report = Report { tree: extra.has_tree().then(Tree::default), ..Report::default() };
        let shared = Mutex::new((report, Jobs::default()));
        read_all(&source, "reading", || {
            let (mut planner, shared) = (SumPlanner::default(), &shared);
            let is_plain = !extra.has_tree() && !selection.filters_events();
            let mut readers = ProcessReaders::new(selection, extra);
            let append = move |Summed { batch, sums, summers }| {
                readers.read(&batch, &sums, selection);
                if batch.last {
                    let mut readers =
                        std::mem::replace(&mut readers, ProcessReaders::new(selection, extra));
                    summers.take_all().into_iter().for_each(|summer| readers.merge(summer));
                    let (report, jobs) = &mut *shared.lock().expect("no reader panicked");
                    readers.finish(&batch.process, selection, is_only_process, report, jobs);
                }
                Ok(())
            };
            Steps::new(move |batch| planner.plan(batch, is_plain), append)
        })?;
        let (mut report, jobs) = shared.into_inner().expect("no reader panicked");
        report.tree.iter_mut().for_each(|tree| report.samples.paths.graft(tree));
        report.ranks = jobs.analyse();
        for (id, rank) in &report.ranks.ranks {
            let process = report.processes.entry(*id);
            process.and_modify(|it| it.breakdown.split(TimeUse::MpiTransfer, &rank.mpi_uses));
        }
        report.threads.bindings.check(&mut report.findings);
        report.findings.check_ranks(&report.ranks, &report.processes);
        report.explained = report.findings.explained();

        budget::extend_regions(&mut report.threads.parallel, &report.regions);
        budget::extend_calls(&mut report.threads.mpi, &report.regions);

        let includes = |site: &Site| selection.includes(site);
        report.threads.parallel.retain(|place, _| place.sites().any(includes));
        report.threads.waits.retain(|site, _| includes(site));
        report.threads.mpi.retain(|site, _| includes(site));
        report.threads.tasks.retain(|site, _| includes(site));
        report.data.transfers.retain(|route, _| includes(&route.site));
        report.outside_spans.retain(|site, _| includes(site));
        report.ranks.waits.retain(|(site, _), _| includes(site));
        report.ranks.critical_path.retain(|site, _| includes(site));
        report.findings.retain(includes);
        Ok(report)
    }
}

/// Makes the jobs that sum up one process's batches.
#[derive(Default)]
struct SumPlanner {
    outline: Outline,
    summers: Spares<Summer>,
}

struct Summed {
    batch: Batch,
    sums: BatchSums,
    summers: Spares<Summer>,
}

impl SumPlanner {
    fn plan(&mut self, batch: Batch, is_plain: bool) -> BatchJob<Summed> {
        let (groups, summers) = (self.outline.groups(&batch), self.summers.clone());
        if batch.last {
            *self = Self::default();
        }
        Box::new(move || {
            let mut summer = summers.take();
            let sums = summer.sum(&batch, &groups, is_plain);
            summers.put(summer);
            Summed { batch, sums, summers }
        })
    }
}

/// The readers of one process.
struct ProcessReaders {
    /// One for each reader, since they run side by side.
    site_ids: [SiteIds; 4],
    pauses: Pauses,
    filter: Option<EventFilter>,
    profiler: Profiler,
    threads: ThreadReader,
    code: CodeReader,
    data: DataReader,
    samples: SampleReader,
    usage: UsageReader,
    cost: CostReader,
    budget: BudgetReader,
    over_time: Option<OverTimeReader>,
    extra: Extra,
    has_events: bool,
}

impl ProcessReaders {
    fn new(selection: &Selection, extra: Extra) -> Self {
        Self {
            site_ids: Default::default(),
            pauses: Pauses::default(),
            filter: selection.filters_events().then(|| EventFilter::new(selection)),
            profiler: Profiler::new(extra.has_tree()),
            threads: ThreadReader::default(),
            code: CodeReader::default(),
            data: DataReader::default(),
            samples: SampleReader::default(),
            usage: UsageReader::default(),
            cost: CostReader::default(),
            budget: BudgetReader::default(),
            over_time: (extra == Extra::WebPage).then(OverTimeReader::default),
            extra,
            has_events: false,
        }
    }

    fn read(&mut self, batch: &Batch, sums: &BatchSums, selection: &Selection) {
        self.pauses.read(batch);
        let [for_profiler, for_threads, for_code, for_data] = &mut self.site_ids;
        let mut profile = || {
            let filtered = self.filter.as_mut().map(|filter| filter.apply(batch));
            let filtered = filtered.as_ref().unwrap_or(batch);
            self.has_events |= selection.is_met_by(filtered);
            self.profiler.read(filtered, for_profiler, &sums.profile);
            self.samples.read(batch, filtered);
        };
        let mut others = || {
            self.code.read(batch, for_code, &self.pauses, &sums.code);
            self.data.read(batch, for_data, sums.lacks_data);
            self.usage.read(batch);
            self.cost.read(batch);
            if budget_of(&batch.process).is_some() {
                self.budget.read(batch, for_data);
            }
            self.over_time.iter_mut().for_each(|reader| reader.read(batch, &self.pauses));
        };
        let mut threads = || self.threads.read(batch, for_threads, &sums.threads);
        if sums.threads.is_empty() {
            rayon::join(threads, || rayon::join(profile, others));
        } else {
            threads();
            profile();
            others();
        }
    }

    fn merge(&mut self, summer: Summer) {
        self.profiler.merge(summer.profiler);
        self.threads.merge(summer.threads);
    }

    fn finish(
        mut self,
        process: &Process,
        selection: &Selection,
        is_only_process: bool,
        report: &mut Report,
        jobs: &mut Jobs,
    ) {
        let pauses = &self.pauses;
        let is_chosen = |name| selection.includes(&process.names[name]);
        self.profiler.apply_estimates(self.budget.finish(process), is_chosen);
        if self.extra == Extra::ByThread {
            report.by_thread.insert(process.id, self.profiler.by_thread(process));
        }
        self.profiler.finish(process, &mut report.regions, report.tree.as_mut());
        let threads =
            self.threads.finish(process, pauses, &mut report.threads, &mut report.findings);
        let (efficiency, breakdown) = (threads.efficiency, threads.breakdown);
        if let Some(reader) = self.over_time {
            let team = (threads.leader, efficiency.threads);
            report
                .over_time
                .insert(process.id, reader.finish(process, team, pauses, is_only_process));
        }

        let code = self.code.finish(process, threads.leader, pauses);
        for (site, time) in code.sites.iter().filter(|(site, _)| site.role == Role::Between) {
            *report.outside_spans.entry(site.clone()).or_default() += *time;
            // A filtered tree has only the chosen spans.
            if let Some(tree) = report.tree.as_mut().filter(|_| self.filter.is_none()) {
                tree.add_root(site.clone(), time.count, time.total);
            }
        }
        let mut checks = ProcessChecks::new(process, &efficiency, &mut report.findings);
        let functions = self.samples.finish(process, &mut report.samples, report.tree.is_some());
        checks.serial(&code.sites, &functions);
        let usage = self.usage.finish(process);
        usage.iter().for_each(|usage| checks.descheduled(usage));
        let devices = self.data.finish(process, &mut report.data, &mut checks);
        jobs.add(process, threads, code, pauses);

        let cost = self.cost.finish(process, efficiency.threads, efficiency.runtime);
        let &Process { pid, rank, start, end, .. } = process;
        let (name, host) = (process.name.clone(), process.host.clone());
        report.processes.insert(
            process.id,
            ProcessSummary {
                name,
                pid,
                rank,
                host,
                start,
                end,
                efficiency,
                breakdown,
                devices,
                usage,
                cost,
            },
        );
        report.has_events |= self.has_events;
    }
}
