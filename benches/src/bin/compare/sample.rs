//! Running a command once, and summing up many runs.

use std::mem::MaybeUninit;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// What one run took, with all its threads and children.
#[derive(Clone, Copy)]
pub struct Usage {
    pub wall: f64,
    pub cpu: f64,
    pub peak_mib: f64,
}

/// A command that has been started.
pub struct Running {
    pub pid: i32,
    command: Command,
    errors: NamedTempFile,
    start: Instant,
}

impl Running {
    #[allow(clippy::zombie_processes, reason = "only `wait4` gives one child's usage")]
    pub fn start(mut command: Command) -> Result<Self> {
        let (errors, start) = (NamedTempFile::new()?, Instant::now());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors.reopen()?);
        let pid = command.spawn().with_context(|| format!("cannot start {command:?}"))?.id() as i32;
        Ok(Self { pid, command, errors, start })
    }

    pub fn is_wrapper(&self) -> bool {
        self.command.get_args().next().is_some_and(|word| word == "record")
    }

    #[allow(unsafe_code)]
    pub fn finish(self) -> Result<Usage> {
        let Self { pid, command, errors, start } = self;
        let (mut status, mut usage) = (-1, MaybeUninit::<libc::rusage>::zeroed());
        // SAFETY: both are valid places, and all zeros are a valid `rusage`.
        let usage = unsafe {
            libc::wait4(pid, &mut status, 0, usage.as_mut_ptr());
            usage.assume_init()
        };
        let wall = start.elapsed().as_secs_f64();
        ensure!(status == 0, "{command:?} failed:\n{}", std::fs::read_to_string(errors.path())?);
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Ok(Usage {
            wall,
            cpu: seconds(usage.ru_utime) + seconds(usage.ru_stime),
            peak_mib: usage.ru_maxrss as f64 / 1024.0,
        })
    }
}

pub fn run(command: Command) -> Result<Usage> {
    Running::start(command)?.finish()
}

/// Runs each of `N` contenders whole, once a round, starting each round with the next.
pub fn interleave<const N: usize>(
    rounds: usize,
    mut run: impl FnMut(usize) -> Result<Usage>,
) -> Result<Vec<[Usage; N]>> {
    let round = |round: usize| {
        let mut usages = [Usage { wall: 0.0, cpu: 0.0, peak_mib: 0.0 }; N];
        for contender in (0..N).map(|turn| (round + turn) % N) {
            usages[contender] = run(contender)?;
        }
        Ok(usages)
    };
    (0..rounds).map(round).collect()
}

fn sorted<T>(rounds: &[T], of: impl Fn(&T) -> f64) -> Vec<f64> {
    let mut values: Vec<_> = rounds.iter().map(of).collect();
    values.sort_by(f64::total_cmp);
    values
}

/// The median over the rounds.
pub fn median<T>(rounds: &[T], of: impl Fn(&T) -> f64) -> f64 {
    let values = sorted(rounds, of);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// A 95% interval for that median, by the sign test, which an odd slow run does not widen.
pub fn interval<T>(rounds: &[T], of: impl Fn(&T) -> f64) -> (f64, f64) {
    let (values, count) = (sorted(rounds, of), rounds.len() as f64);
    let outside = ((count - 1.0) / 2.0 - 0.98 * count.sqrt()).max(0.0) as usize;
    (values[outside], values[values.len() - 1 - outside])
}
