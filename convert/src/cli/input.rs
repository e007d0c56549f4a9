//! The options that every command which reads a run has.

use std::io::{BufWriter, StdoutLock, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use otrace_replay::run::Run;
use otrace_timeline::ProcessId;
use otrace_timeline::source::Source;

/// How to read runs.
#[derive(clap::Args)]
pub struct Reading {
    /// A folder to search for the program's binaries and debug files, if they have moved; may be repeated
    #[arg(long, value_name = "DIR", value_parser = folder)]
    pub symbols: Vec<PathBuf>,
    /// How many threads to use [default: one a core]
    #[arg(short, long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
}

/// Which runs to read, and how.
#[derive(clap::Args)]
pub struct Input {
    /// A trace such as run.bin, which brings the rest of its run with it, or a folder of traces
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

fn folder(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text)).filter(|path| path.is_dir()).ok_or("there is no such folder")
}

fn jobs(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|jobs: &NonZeroUsize| jobs.get() <= 1024)
        .ok_or("not a number from 1 to 1024")
}

impl Reading {
    /// Opens the traces at `paths` as one run.
    pub fn open(&self, paths: &[PathBuf]) -> Result<Run> {
        self.start_threads();
        keep_freed_memory();
        Run::open(paths, &self.symbols)
    }

    fn start_threads(&self) {
        // This fails only if an earlier call has set the pool up, with the same number.
        let _ = rayon::ThreadPoolBuilder::new()
            .num_threads(self.jobs.map_or(0, NonZeroUsize::get))
            .build_global();
    }
}

/// Batches come and go by the thousand. By default glibc returns their pages to the kernel again and again, and all
/// threads wait while it maps new ones.
#[allow(unsafe_code)]
fn keep_freed_memory() {
    for option in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD, libc::M_TOP_PAD] {
        // SAFETY: it only sets a number.
        unsafe { libc::mallopt(option, 4 << 20) };
    }
}

impl Input {
    /// The first run's file or folder, without the path to it.
    pub fn name(&self) -> String {
        let first = &self.runs[0];
        first.file_name().unwrap_or(first.as_os_str()).to_string_lossy().into()
    }

    pub fn open(&self) -> Result<Run> {
        self.reading.open(&self.runs)
    }

    /// Opens the processes that `choose` picks, as [`Run::open_share`] does.
    pub fn open_share(
        &self,
        choose: impl FnOnce(&dyn Source) -> Result<Vec<ProcessId>>,
    ) -> Result<Run> {
        self.reading.start_threads();
        Run::open_share(&self.runs, &self.reading.symbols, choose)
    }

    /// Opens the run and has `write` describe it on stdout.
    pub fn print(
        &self,
        write: impl FnOnce(&Run, &mut BufWriter<StdoutLock>) -> Result<()>,
    ) -> Result<Run> {
        let run = self.open()?;
        let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
        write(&run, &mut out)?;
        out.flush()?;
        Ok(run)
    }
}
