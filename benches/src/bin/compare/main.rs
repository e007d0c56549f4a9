//! Runs otrace beside its yardsticks on the real runtimes, and prints the tables of `docs/performance.md`.
//!
//! Every comparison is interleaved within one run, since a machine's speed drifts. `scripts/bench` builds
//! the kit and then runs this.

mod applications;
mod baseline;
mod chart;
mod converting;
mod kit;
mod libgomp;
mod mpi;
mod recording;
mod sample;
mod sampling;
mod scaling;
mod table;
mod teams;
mod turns;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::kit::Kit;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Cost and size per event, on storms
    Cost,
    /// Cost and stalls with every core busy
    Threads,
    /// Slowdown of teams that run many short regions, with and without --budget, in turns
    Teams,
    /// The same in whole runs, and for GCC's builds too
    TeamRuns,
    /// Cost per event and start-up through libgomp, beside OMPT's
    Libgomp,
    /// The cost of an MPI call, start-up, and LAMMPS on several ranks
    Mpi,
    /// Converting 256 and 1,024 generated ranks, with 25 M and 100 M messages
    Ranks,
    /// The time and bytes that --sample adds
    Sampling,
    /// Added start and exit time, and the recorder's memory
    Footprint,
    /// Slowdown and trace size of real programs
    Applications,
    /// The converter's speed on one core
    Convert,
    /// Parquet's speed and size on one core, beside JSON's
    Parquet,
    /// The converter on 2 and 12 cores, for one thread, a team of 12 and 16 ranks
    Scaling,
    /// The converter's memory, from 20 M to 200 M events
    Memory,
    /// Converting a billion events on 16 cores
    Billion,
    /// Recording and converting, beside the build that --baseline names
    Baseline,
}

#[derive(Parser)]
#[command(name = "scripts/bench", about = "Run otrace beside its yardsticks")]
struct Args {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    /// The folder of built programs. It can be copied to a machine that has no compilers
    #[arg(long)]
    kit: PathBuf,
    /// How many times to run each contender
    #[arg(long, default_value_t = 7)]
    rounds: usize,
    /// Only the storms and applications whose names hold this
    #[arg(long, default_value = "")]
    only: String,
    /// LAMMPS's lmp, built with its OPENMP package
    #[arg(long)]
    lammps: Option<PathBuf>,
    /// A Python that has pennylane-lightning-kokkos
    #[arg(long)]
    python: Option<PathBuf>,
    /// The otrace command of another commit, to compare with
    #[arg(long)]
    baseline: Option<PathBuf>,
    /// An application's turn, in milliseconds. Longer ones disturb it less, and let in more noise
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u64).range(1..))]
    turn: u64,
    /// Also draw the cost per event in this SVG file
    #[arg(long)]
    chart: Option<PathBuf>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let kit = Kit::open(&args.kit, args.rounds, &args.only)?;
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo")?;
    let model = cpuinfo.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    println!(
        "{} cores of {}; {} rounds",
        kit.cores,
        model.map_or("an unknown processor", |model| model.1),
        args.rounds
    );

    for part in if args.parts.is_empty() { Part::value_variants() } else { &args.parts } {
        match part {
            Part::Cost => {
                let costs = recording::cost(&kit)?;
                args.chart.iter().try_for_each(|path| std::fs::write(path, chart::draw(&costs)))?;
            }
            Part::Threads => recording::threads(&kit)?,
            Part::Teams => teams::slowdown(&kit)?,
            Part::TeamRuns => teams::slowdown_of_whole_runs(&kit)?,
            Part::Libgomp => libgomp::cost(&kit)?,
            Part::Mpi => mpi::cost(&kit, args.lammps.as_deref())?,
            Part::Ranks => mpi::many_ranks(&kit)?,
            Part::Sampling => sampling::cost(&kit)?,
            Part::Footprint => recording::footprint(&kit)?,
            Part::Applications => applications::slowdown(
                &kit,
                args.lammps.as_deref(),
                args.python.as_deref(),
                Duration::from_millis(args.turn),
            )?,
            Part::Convert => converting::one_core(&kit)?,
            Part::Parquet => converting::parquet(&kit)?,
            Part::Scaling => scaling::speed(&kit)?,
            Part::Memory => scaling::memory(&kit)?,
            Part::Billion => scaling::billion(&kit)?,
            Part::Baseline => baseline::compare(&kit, args.baseline.as_deref())?,
        }
    }
    Ok(())
}
