//! The converter on many cores, and its memory there. A row that the machine cannot measure says so.

use std::path::Path;

use anyhow::Result;

use crate::converting::{read_back, reader};
use crate::kit::{Kit, Tool, Workload};
use crate::sample::{self, Running, Usage, median};
use crate::table::table;

/// Each output's name, and its file. `-` is discarded.
const OUTPUTS: [(&str, Option<&str>); 5] = [
    ("Perfetto, discarded", Some("-")),
    ("Perfetto", Some("run.pftrace")),
    ("OTF2", Some("run.otf2")),
    ("JSON", Some("run.json")),
    ("`report`", None),
];

const CORES: [usize; 3] = [1, 2, 12];
const TEAM: usize = 12;
const MANY_JOBS: usize = 16;

/// `fine_regions.c` with a team of 12, which makes about 20 M events.
pub fn team(kit: &Kit) -> Workload {
    let (program, args) = (kit.file("fine_regions"), vec!["600".into()]);
    let policy = if kit.cores < TEAM { "passive" } else { "active" };
    let variables = vec![("OMP_WAIT_POLICY", policy.into())];
    Workload { name: "fine_regions".into(), program, args, threads: TEAM, variables }
}

fn millions_of_events(kit: &Kit) -> Result<f64> {
    Ok(kit.info("run.bin")?["events"].as_f64().unwrap_or(f64::NAN) / 1e6)
}

/// Prints the rows of the last trace.
fn speed_ups(kit: &Kit, trace: &str, outputs: &[(&str, Option<&str>)]) -> Result<()> {
    let events = millions_of_events(kit)?;
    for &(name, output) in outputs {
        // Whole runs, since threads that are continued together can share a core for part of a turn.
        let rounds =
            sample::interleave::<{ CORES.len() }>(kit.rounds, |which| match CORES[which] {
                cores if cores <= kit.cores => read_back(kit, output, cores),
                _ => Ok(Usage { wall: 0.0, cpu: 0.0, peak_mib: 0.0 }),
            })?;
        let [two, twelve] = [1, 2].map(|which| match CORES[which] {
            cores if cores > kit.cores => format!("not measured: it needs {cores} cores"),
            _ => {
                let gain = median(&rounds, |round| round[0].wall / round[which].wall);
                let cpu = median(&rounds, |round| round[which].cpu / round[0].cpu);
                format!("{gain:.2} ({cpu:.2})")
            }
        });
        let rate = median(&rounds, |round| events / round[0].wall);
        println!("| {trace} | {name} | {rate:.1} | {two} | {twelve} |");
    }
    Ok(())
}

/// How many times as fast as one the machine does `count` separate conversions on one thread each. That is the most
/// that as many threads could gain.
fn ceiling(kit: &Kit, count: usize) -> Result<String> {
    if count > kit.cores {
        return Ok(format!("not measured: it needs {count} cores"));
    }
    let rounds = sample::interleave::<2>(kit.rounds, |which| {
        let start = |_| Running::start(reader(kit.command("otrace"), Path::new(""), Some("-"), 1));
        let running: Vec<_> = (0..[1, count][which]).map(start).collect::<Result<_>>()?;
        let usages: Vec<_> = running.into_iter().map(Running::finish).collect::<Result<_>>()?;
        let cpu = usages.iter().map(|usage| usage.cpu).sum::<f64>() / usages.len() as f64;
        Ok(Usage { cpu, ..usages[0] })
    })?;
    Ok(format!("{:.2}", median(&rounds, |round| count as f64 * round[0].cpu / round[1].cpu)))
}

pub fn speed(kit: &Kit) -> Result<()> {
    let columns = ["Speed-up on 2 cores (CPU time, ÷ one's)", "On 12 cores"];
    table(&["Trace", "Output", "One core, M events/s", columns[0], columns[1]]);
    let storms = ["regions", "tasks", "kernels"].map(|kind| kit.storm(kind, 20_000_000, 1));
    for workload in storms.iter().chain([&team(kit)]) {
        let threads =
            if workload.threads == 1 { "one thread".into() } else { format!("{TEAM} threads") };
        let trace = format!("{threads} of {}", workload.name);
        if kit.wants(workload) {
            kit.run(Tool::Otrace, workload)?;
            speed_ups(kit, &trace, &OUTPUTS)?;
            let (two, twelve) = (ceiling(kit, CORES[1])?, ceiling(kit, CORES[2])?);
            println!("| {trace} | separate conversions, discarded | | {two} | {twelve} |");
        } else {
            println!("| {trace} | not measured: --only leaves it out | | | |");
        }
    }

    let (mut storm, trace) = (kit.storm("barriers", 2_000_000, 1), "16 ranks of barriers");
    if !kit.wants(&storm) {
        println!("| {trace} | not measured: --only leaves it out | | | |");
        return Ok(());
    }
    kit.clear(Tool::Otrace)?;
    for rank in 0..16 {
        storm.variables = vec![("PMI_RANK", rank.to_string()), ("PMI_SIZE", "16".into())];
        sample::run(kit.under(Tool::Otrace, &storm))?;
    }
    speed_ups(kit, trace, &OUTPUTS[..2])
}

/// Records a storm of about `events` tasks' events, with a thread on each core up to [`TEAM`].
fn record_tasks(kit: &Kit, events: u64) -> Result<()> {
    let threads = kit.cores.min(TEAM);
    kit.run(Tool::Otrace, &kit.storm("tasks", events / threads as u64, threads)).map(drop)
}

pub fn memory(kit: &Kit) -> Result<()> {
    table(&["Converter's memory at 16 jobs", "20 M events, MiB", "200 M events, MiB", "Ratio"]);
    // JSON of 200 M events takes 30 GB, so it is not kept.
    let outputs = [OUTPUTS[0], OUTPUTS[2], ("JSON, discarded", Some("-.json")), OUTPUTS[4]];
    let peaks = |events: u64| -> Result<Vec<f64>> {
        record_tasks(kit, events)?;
        outputs.iter().map(|output| Ok(read_back(kit, output.1, MANY_JOBS)?.peak_mib)).collect()
    };
    let (short, long) = (peaks(20_000_000)?, peaks(200_000_000)?);
    for (((name, _), short), long) in outputs.into_iter().zip(short).zip(long) {
        println!("| {name} | {short:.1} | {long:.1} | {:.2} |", long / short);
    }
    Ok(())
}

pub fn billion(kit: &Kit) -> Result<()> {
    table(&["A billion events on 16 cores", "Seconds", "M events/s", "MiB"]);
    if kit.cores < MANY_JOBS {
        println!("| not measured: it needs {MANY_JOBS} cores | | | |");
        return Ok(());
    }
    record_tasks(kit, 1_000_000_000)?;
    let events = millions_of_events(kit)?;
    for (name, output) in &OUTPUTS[..2] {
        let Usage { wall, peak_mib, .. } = read_back(kit, *output, MANY_JOBS)?;
        println!("| {name} | {wall:.1} | {:.0} | {peak_mib:.0} |", events / wall);
    }
    Ok(())
}
