use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, anyhow};
use otrace_timeline::pipeline::{Steps, Writer};
use otrace_timeline::{Arg, Batch, Phase, ProcessId, Role, ThreadRole};
use otrace_viewer_export::Compression;
use otrace_viewer_export::json::JsonWriter;

use super::*;
use otrace_timeline::source::{ProcessHeader, Source, Timeline, Window};
use otrace_timeline::synthetic::{Script, Synthetic};

/// Ranks of very different lengths, in batches of a few events.
fn run(ranks: u32) -> Synthetic {
    let script = |rank: u32| {
        let mut script = Script::default();
        script.rank = Some(rank);
        let threads = [(); 2].map(|()| script.thread(ThreadRole::Program, &[]));
        for step in 0..u64::from(rank * 37 % 101) {
            let name = script.name(Role::User, &format!("step {}", step % 9));
            let label = script.text(Arg::Label, &format!("view {}", step % 4));
            script.event(threads[step as usize % 2], 10 * step, Phase::Begin, name, &[label]);
            script.event(threads[step as usize % 2], 10 * step + 7, Phase::End, name, &[]);
        }
        script
    };
    Synthetic((0..ranks).map(script).collect(), 5)
}

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

fn named(path: &Path) -> OutputFile {
    OutputFile::choose(Some(path), None).unwrap()
}

#[test]
fn the_bytes_do_not_depend_on_the_number_of_jobs() {
    let (run, folder) = (run(40), tempfile::tempdir().unwrap());
    let spans: u64 = (0..40).map(|rank| rank * 37 % 101).sum();
    for name in ["a.pftrace", "a.json", "a.pftrace.gz", "a.parquet"] {
        let path = folder.path().join(name);
        let [one, others @ ..] = [1, 2, 3, 32].map(|threads| {
            assert_eq!(on_threads(threads, || convert(&run, &named(&path))).unwrap(), spans);
            fs::read(&path).unwrap()
        });
        assert!(others.iter().all(|other| *other == one), "{name}");
    }
}

/// Counts the timelines that are open, and makes that of one process fail.
struct Watched {
    run: Synthetic,
    open: Arc<()>,
    most_open: AtomicUsize,
    failing: Option<ProcessId>,
}

impl Watched {
    fn new(run: Synthetic, failing: Option<ProcessId>) -> Self {
        Self { run, open: Arc::default(), most_open: AtomicUsize::new(0), failing }
    }
}

impl Source for Watched {
    fn processes(&self) -> Vec<ProcessHeader> {
        self.run.processes()
    }

    fn replay(&self, process: ProcessId, window: Window) -> Result<Timeline> {
        let (file, failing) = (Arc::clone(&self.open), self.failing == Some(process));
        self.most_open.fetch_max(Arc::strong_count(&file) - 1, Ordering::Relaxed);
        Ok(Box::new(self.run.replay(process, window)?.map(move |batch| {
            let _held = &file;
            if failing { Err(anyhow!("run.r30.bin has gone")) } else { batch }
        })))
    }
}

/// A writer that is slow to append, and fails if the replay gets far ahead of that.
struct Slow<'a> {
    replayed: &'a AtomicUsize,
    appended: usize,
}

impl Writer for Slow<'_> {
    type Encoded = Batch;

    fn steps(&mut self) -> Steps<'_, Batch> {
        Steps::in_order(|_| {
            std::thread::yield_now();
            self.appended += 1;
            assert!(self.replayed.load(Ordering::Relaxed) - self.appended <= 3 * 32);
        })
    }

    fn finish(self) -> io::Result<()> {
        assert_eq!(self.appended, self.replayed.load(Ordering::Relaxed));
        Ok(())
    }
}

#[test]
fn few_files_are_open_and_few_batches_are_held() {
    let (source, replayed) = (Watched::new(run(300), None), AtomicUsize::new(0));
    let count = |_: &Batch| {
        replayed.fetch_add(1, Ordering::Relaxed);
        Ok(())
    };
    let writer = Slow { replayed: &replayed, appended: 0 };
    on_threads(32, || write_all(&source, writer, "nowhere", &count)).unwrap();
    assert!((2..=16).contains(&source.most_open.into_inner()));
}

#[test]
fn a_failure_leaves_the_earlier_output_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.json");
    fs::write(&path, "earlier").unwrap();
    let error = convert(&Watched::new(run(40), Some(ProcessId(30))), &named(&path)).unwrap_err();
    assert_eq!(format!("{error:#}"), "run.r30.bin has gone");
    assert_eq!(fs::read_to_string(&path).unwrap(), "earlier");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_full_disk_is_named() {
    let mut room = [0; 4000];
    let writer = JsonWriter::new(&mut room[..], Compression::None).unwrap();
    let error = write_all(&run(40), writer, "a.json", &|_| Ok(())).unwrap_err();
    assert_eq!(error.to_string(), "cannot write a.json");
}

#[test]
fn a_link_stays_and_its_file_keeps_its_mode() {
    let folder = tempfile::tempdir().unwrap();
    let [file, link] = ["file", "link.json"].map(|name| folder.path().join(name));
    File::create(&file).unwrap().set_permissions(fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&file, &link).unwrap();
    fs::write(&file, otrace_format::ring_file::MAGIC).unwrap();
    assert!(named(&link).check().unwrap_err().to_string().contains("is a recording"));

    convert(&run(2), &named(&link)).unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let mut start = [0];
    File::open(&file).unwrap().read_exact(&mut start).unwrap();
    assert_eq!(&start, b"{");
}

#[test]
fn every_process_belongs_to_one_task() {
    let mut run = run(10);
    run.0[4].rank = None;
    for tasks in [1, 3, 9, 16] {
        let shares = (0..tasks).map(|task| Shard { task, tasks }.of(&run));
        let shares: Vec<Vec<u32>> =
            shares.map(|share| share.iter().map(|id| id.0).collect()).collect();
        assert!(shares.iter().all(|share| share.len() as u32 <= 9u32.div_ceil(tasks) + 1));
        let mut all = shares.concat();
        all.sort();
        assert_eq!(all, Vec::from_iter(0..10), "{tasks} tasks");
    }
}
