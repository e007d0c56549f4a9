//! What recording costs a team of bound threads that runs many short regions, with and without a budget.

use std::fs;

use anyhow::{Result, ensure};

use crate::kit::{Kit, Tool, Workload};
use crate::sample::{self, Usage, interval, median};
use crate::table::table;

/// The kinds of `fine.c`, and a program of its own.
const PROGRAMS: [&str; 4] = ["multigrid", "zones", "solver", FINE_REGIONS];
const FINE_REGIONS: &str = "fine_regions";

/// A whole run has this many steps, and each tool that takes turns has that many for each of `--rounds`.
const WHOLE_STEPS: usize = 600;
const TURN_STEPS: usize = 30;

/// The rounds of turns that are summed. They span several of the recorder's rare tasks, which a median would miss.
const BLOCK: usize = 10;

const BUDGET_PERCENT: f64 = 1.0;

/// `compiler` is the prefix of the program's file.
fn workload(kit: &Kit, compiler: &str, kind: &str, steps: usize, threads: usize) -> Workload {
    let variables = vec![("OMP_PROC_BIND", "close".into()), ("OMP_PLACES", "threads".into())];
    let (program, args) = match kind {
        FINE_REGIONS => (kind, vec![steps.to_string()]),
        _ => ("fine", vec![kind.into(), steps.to_string()]),
    };
    let program = kit.file(&format!("{compiler}{program}"));
    Workload { name: kind.into(), program, args, threads, variables }
}

/// Each program, with a quarter of the cores to spare and with none.
fn cases(kit: &Kit) -> impl Iterator<Item = (&'static str, usize)> {
    let mut sizes = vec![kit.cores - kit.cores / 4, kit.cores];
    sizes.dedup();
    let all = sizes.into_iter().flat_map(|threads| PROGRAMS.map(|kind| (kind, threads)));
    all.filter(|(kind, threads)| kit.wants(&workload(kit, "", kind, 0, *threads)))
}

pub fn slowdown(kit: &Kit) -> Result<()> {
    table(&[
        "In turns",
        "Threads",
        "Floor",
        "libotf2",
        "otrace",
        "÷ libotf2",
        "95% interval",
        "`--budget 1%`",
        "Paused",
    ]);
    cases(kit).try_for_each(|(kind, threads)| in_turns(kit, kind, threads))
}

pub fn slowdown_of_whole_runs(kit: &Kit) -> Result<()> {
    table(&[
        "Whole runs",
        "Threads",
        "Run, s",
        "M events/s",
        "libotf2",
        "otrace",
        "95% interval",
        "`--budget 1%`",
        "GCC, otrace",
        "GCC, `--budget 1%`",
    ]);
    cases(kit).try_for_each(|(kind, threads)| whole_runs(kit, kind, threads))
}

/// The slowdown over the empty tool in the steady state, with all tools in one process: see `turns.c`.
fn in_turns(kit: &Kit, kind: &str, threads: usize) -> Result<()> {
    const TOOLS: usize = 6;
    [Tool::Otf2, Tool::Otrace].into_iter().try_for_each(|tool| kit.clear(tool))?;
    let mut tools = ["empty.so", "floor.so", "otf2.so"]
        .map(|name| kit.file(name).display().to_string())
        .to_vec();
    // A budget grows with the time, of which its tool has only a part.
    let budget = format!(",OTRACE_BUDGET={}%", BUDGET_PERCENT / TOOLS as f64);
    for (name, variable) in [("full", ""), ("budget", &budget), ("paused", ",OTRACE_PAUSED=on")] {
        fs::copy(kit.file("libotrace.so"), kit.scratch.path().join(format!("{name}.so")))?;
        tools.push(format!("./{name}.so,OTRACE_OUTPUT=run.{name}{variable}"));
    }
    let mut command = kit
        .under(Tool::None, &workload(kit, "", kind, TOOLS * TURN_STEPS * kit.rounds + 1, threads));
    command.env("OMP_TOOL_LIBRARIES", kit.file("turns.so")).env("TURNS", tools.join(";"));
    // Each copy of the recorder wants its thread-locals at a fixed place, as a single one has them.
    command.env("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=8192");
    sample::run(command)?;
    kit.info("run.full")?;

    let seconds = fs::read_to_string(kit.scratch.path().join("turns"))?;
    let seconds: Vec<f64> = seconds.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let sum = |block: &[f64], tool| block.iter().skip(tool).step_by(TOOLS).sum::<f64>();
    let blocks: Vec<[f64; TOOLS]> = (seconds.chunks_exact(TOOLS * BLOCK))
        .map(|block| std::array::from_fn(|tool| 100.0 * (sum(block, tool) / sum(block, 0) - 1.0)))
        .collect();
    let [_, floor, libotf2, otrace, budget, paused] =
        std::array::from_fn(|tool| median(&blocks, |block| block[tool]));
    let (low, high) = interval(&blocks, |block| block[3] / block[2]);
    let ratio = otrace / libotf2;
    println!(
        "| {kind} | {threads} | {floor:.1}% | {libotf2:.1}% | {otrace:.1}% | {ratio:.2} | {low:.2}–{high:.2} | {budget:.1}% | {paused:.1}% |"
    );
    Ok(())
}

/// The slowdown in wall time with start and exit: over the empty tool, or for GCC's build over no tool.
fn whole_runs(kit: &Kit, kind: &str, threads: usize) -> Result<()> {
    let [clang, gcc] =
        ["", "gcc_"].map(|compiler| workload(kit, compiler, kind, WHOLE_STEPS, threads));
    let [clang_budget, gcc_budget] = [&clang, &gcc].map(|workload| {
        let mut workload = workload.clone();
        workload.variables.push(("OTRACE_BUDGET", format!("{BUDGET_PERCENT}%")));
        workload
    });
    let contenders = [
        (Tool::Empty, &clang),
        (Tool::Otf2, &clang),
        (Tool::Otrace, &clang),
        (Tool::Otrace, &clang_budget),
        (Tool::None, &gcc),
        (Tool::Otrace, &gcc),
        (Tool::Otrace, &gcc_budget),
    ];
    let rounds = sample::interleave::<7>(kit.rounds, |index| {
        kit.run(contenders[index].0, contenders[index].1)
    })?;

    kit.run(Tool::Floor, &clang)?;
    kit.run(Tool::Otrace, &clang)?;
    let (events, recorded) =
        (kit.events()?, kit.info("run.bin")?["events"].as_f64().unwrap_or(0.0));
    // The floor has the workers' very last ends, which mean nothing.
    ensure!(recorded >= events - 2.0 * threads as f64, "otrace has {recorded} of {events} events");

    let percent = |index: usize| {
        move |round: &[Usage; 7]| 100.0 * (round[index].wall / round[index / 4 * 4].wall - 1.0)
    };
    let [libotf2, otrace, budget, gcc, gcc_budget] =
        [1, 2, 3, 5, 6].map(|index| median(&rounds, percent(index)));
    let (seconds, (low, high)) =
        (median(&rounds, |round| round[0].wall), interval(&rounds, percent(2)));
    let rate = events / seconds / 1e6;
    println!(
        "| {kind} | {threads} | {seconds:.1} | {rate:.1} | {libotf2:.1}% | {otrace:.1}% | {low:.1}% to {high:.1}% | {budget:.1}% | {gcc:.1}% | {gcc_budget:.1}% |"
    );
    Ok(())
}
