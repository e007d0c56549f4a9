//! Running a command under a time limit, in an environment that says nothing about tracing.

use std::ffi::OsStr;
use std::fmt;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// The variables of the developer's shell or job that would change what is recorded.
const NOT_INHERITED: [&str; 10] =
    ["OTRACE_", "OMP_", "KMP_", "GOMP_", "KOKKOS_", "SLURM_", "OMPI_", "PMI", "PALS_", "FLUX_"];

/// A command that is yet to run.
#[must_use]
pub struct Cmd {
    command: Command,
    limit: Duration,
}

impl Cmd {
    /// `program`, to be run in `folder`, in a process group of its own, for two minutes at most.
    pub fn new(program: impl AsRef<OsStr>, folder: &Path) -> Self {
        let mut command = Command::new(program);
        command.current_dir(folder).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        for (name, _) in std::env::vars_os() {
            if NOT_INHERITED.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        // Cargo points this at its build folders, where the runtimes would look for libraries.
        command.env_remove("LD_LIBRARY_PATH").env_remove("RUST_BACKTRACE");
        Self { command, limit: Duration::from_secs(120) }
    }

    /// Adds an argument.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.with(|command| command.arg(arg))
    }

    /// Adds arguments.
    pub fn args(self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.with(|command| command.args(args))
    }

    /// Sets a variable.
    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.with(|command| command.env(name, value))
    }

    /// Changes anything else. The three standard streams must stay pipes.
    pub fn with(mut self, change: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        change(&mut self.command);
        self
    }

    /// Sets the time after which the process group is killed and the test fails.
    pub fn limit(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// Runs to the end, with nothing on stdin.
    #[track_caller]
    pub fn run(self) -> Ran {
        self.spawn().finish()
    }

    /// Runs to the end, which must be status 0.
    #[track_caller]
    pub fn succeeds(self) -> Ran {
        self.exits(0)
    }

    /// Runs to the end, which must be this status.
    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        let ran = self.run();
        assert_eq!(ran.status.code(), Some(code), "{ran:?}");
        ran
    }

    /// Starts the command, for a test that talks to it or signals it.
    #[track_caller]
    pub fn spawn(mut self) -> Running {
        let words = [self.command.get_program()].into_iter().chain(self.command.get_args());
        let line = words.collect::<Vec<_>>().join(OsStr::new(" ")).display().to_string();
        let mut child = self.command.spawn().unwrap_or_else(|error| {
            panic!("cannot start `{line}`: {error}\n`scripts/setup test` installs what tests need")
        });
        let (pid, limit) = (child.id() as i32, self.limit);
        let (watched, ended) = mpsc::channel();
        let watchdog = thread::spawn(move || {
            let late = ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout);
            if late {
                kill(-pid, libc::SIGKILL);
            }
            late
        });
        let stderr = child.stderr.take().unwrap();
        Running {
            line,
            stdin: child.stdin.take(),
            stdout: BufReader::new(child.stdout.take().unwrap()),
            watchers: Some((watched, watchdog, thread::spawn(|| text_of(stderr)))),
            child,
        }
    }
}

/// A command that has started. Dropping it unfinished kills its process group.
pub struct Running {
    line: String,
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    watchers: Option<(mpsc::Sender<()>, JoinHandle<bool>, JoinHandle<String>)>,
}

impl Running {
    /// Its pid, which is also its process group.
    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    /// Writes to its stdin.
    pub fn send(&mut self, text: &str) {
        self.stdin.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// Waits for the next line on its stdout, which is then not part of [`Ran::stdout`].
    #[track_caller]
    pub fn read_line(&mut self) -> String {
        let mut line = String::new();
        if self.stdout.read_line(&mut line).unwrap() == 0 {
            panic!("no further line from {:?}", self.wait());
        }
        line.trim_end().into()
    }

    /// Signals this process alone.
    pub fn signal(&self, signal: i32) {
        kill(self.pid(), signal);
    }

    /// Signals this process and all that it started.
    pub fn signal_group(&self, signal: i32) {
        kill(-self.pid(), signal);
    }

    /// Closes its stdin, and waits until it has ended and nothing holds its stdout or stderr.
    #[track_caller]
    pub fn finish(mut self) -> Ran {
        self.wait()
    }

    #[track_caller]
    fn wait(&mut self) -> Ran {
        self.stdin = None;
        let (watched, watchdog, stderr) = self.watchers.take().unwrap();
        let (stdout, stderr) = (text_of(&mut self.stdout), stderr.join().unwrap());
        let status = self.child.wait().unwrap();
        drop(watched);
        let ran = Ran { line: self.line.clone(), status, stdout, stderr };
        assert!(!watchdog.join().unwrap(), "ran past its time limit: {ran:?}");
        ran
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.watchers.is_some() {
            self.signal_group(libc::SIGKILL);
            self.child.wait().unwrap();
        }
    }
}

/// A command that has ended. Its `Debug` form is meant for the message of an assertion.
pub struct Ran {
    line: String,
    /// How it ended.
    pub status: ExitStatus,
    /// What it wrote to stdout.
    pub stdout: String,
    /// What it wrote to stderr.
    pub stderr: String,
}

impl Ran {
    /// The signal that ended it.
    pub fn signal(&self) -> Option<i32> {
        self.status.signal()
    }

    /// Its stdout as JSON.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The lines that otrace wrote to stderr.
    pub fn messages(&self) -> Vec<&str> {
        self.stderr.lines().filter(|line| line.starts_with("otrace: ")).collect()
    }

    /// Requires `text` on its stderr.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "{text:?} is not on the stderr of {self:?}");
        self
    }

    /// Requires the status and output of `untraced`, but for otrace's own lines on stderr.
    #[track_caller]
    pub fn is_like(&self, untraced: &Ran) -> &Self {
        let own: Vec<_> = self.stderr.lines().filter(|l| !l.starts_with("otrace: ")).collect();
        let same = (self.status.code(), self.signal())
            == (untraced.status.code(), untraced.signal())
            && self.stdout == untraced.stdout
            && own.into_iter().eq(untraced.stderr.lines());
        assert!(same, "{self:?}\ndiffers from {untraced:?}");
        self
    }
}

impl fmt::Debug for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, status, stdout, stderr } = self;
        write!(f, "`{line}` ({status})\n--- stdout\n{stdout:.4000}\n--- stderr\n{stderr:.8000}")
    }
}

fn text_of(mut stream: impl Read) -> String {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into()
}

#[allow(unsafe_code)]
fn kill(pid: i32, signal: i32) {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(pid, signal) };
}
