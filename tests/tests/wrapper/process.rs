//! Streams, signals and exit status are as they would be untraced.

use std::time::{Duration, Instant};
use std::{fs, thread};

use libc::{
    SIGABRT, SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2,
};
use otrace_tests::{Build, Running, Scratch, otrace};

use crate::region;

/// Starts the program that lists its signals, and gives its pid.
fn listener(scratch: &Scratch) -> (Running, i32) {
    let mut running = scratch.record(&[], Build::plain("launch/signals.c").done()).spawn();
    let pid = running.read_line().parse().unwrap();
    (running, pid)
}

/// Waits until a process is in one of the `states` of ps(1), where `X` is gone.
fn await_state(pid: i32, states: &str) {
    let state = || {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or(") X".into());
        stat.rsplit(") ").next().unwrap().chars().next().unwrap()
    };
    let start = Instant::now();
    while !states.contains(state()) {
        assert!(start.elapsed() < Duration::from_secs(20), "it stays in state {}", state());
        thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn the_status_is_the_programs_and_a_death_keeps_the_trace() {
    let scratch = Scratch::new();
    let ran = scratch.record_unchanged(&[], region(), |cmd| cmd.args(["exit", "42"]));
    assert_eq!(ran.status.code(), Some(42));
    for signal in [SIGINT, SIGABRT, SIGKILL, SIGPIPE, SIGTERM] {
        let number = signal.to_string();
        let ran = scratch.record_unchanged(&[], region(), |cmd| cmd.args(["raise", &number]));
        assert_eq!(ran.says("ended abruptly").signal(), Some(signal));
        assert!(!scratch.files().iter().any(|name| name.ends_with(".rings")));
    }
}

#[test]
fn a_program_that_cannot_run_gives_a_shells_status() {
    let scratch = Scratch::new();
    let files = "touch data run.bin; echo '#!/absent' > broken; echo 'exit 7' > bare; chmod +x b*";
    scratch.shell(files).succeeds();
    scratch.record(&[], "./absent").exits(127).says("cannot run ./absent: No such file");
    scratch.record(&[], "bare").exits(127).says("command not found; did you mean ./bare?");
    scratch.record(&[], "./data").exits(126).says("Permission denied");
    scratch.record(&[], "/").exits(126).says("Is a directory");
    assert!(scratch.join("run.bin").exists(), "a typing error sets nothing aside");
    scratch.record(&[], "./broken").exits(127).says("interpreter that does not exist");
    scratch.record(&[], "./bare").exits(7);
}

#[test]
fn the_program_inherits_what_the_wrapper_did() {
    let scratch = Scratch::new();
    let awkward = "env --ignore-signal=PIPE,CHLD,HUP --block-signal=USR1,TERM 0<&- 7>/dev/null";
    for before in ["", awkward] {
        for probe in
            ["grep -E 'Sig(Blk|Ign)' /proc/self/status", "ls /proc/self/fd", "sh -c 'echo $0'"]
        {
            let run = |wrapper| scratch.shell(&format!("{before} {wrapper} {probe}")).succeeds();
            run("otrace record --").is_like(&run(""));
        }
    }
}

#[test]
fn stdin_and_stdout_are_the_programs_alone() {
    let scratch = Scratch::new();
    let mut cat = scratch.record(&[], "cat").spawn();
    cat.send("hello\n");
    assert_eq!(cat.read_line(), "hello");
    assert!(cat.finish().status.success());

    // The reader has to see the end of the pipe while the program still runs.
    let script = "mkfifo go; otrace record -- sh -c 'exec >&-; read line < go' | (cat; echo > go)";
    scratch.shell(script).limit(Duration::from_secs(20)).succeeds();
    let script = "otrace record yes | head -n 1; exit ${PIPESTATUS[0]}";
    scratch.shell(script).exits(128 + SIGPIPE);
}

#[test]
fn a_signal_arrives_once_whether_sent_to_the_wrapper_or_to_its_group() {
    let scratch = Scratch::new();
    for signal in [SIGHUP, SIGINT, SIGUSR1, SIGTERM] {
        let (mut running, _) = listener(&scratch);
        running.signal(signal);
        assert_eq!(running.read_line(), signal.to_string());
        running.signal_group(signal);
        assert_eq!(running.read_line(), signal.to_string());
        running.signal(SIGUSR2);
        assert_eq!(running.finish().stdout, format!("{SIGUSR2}\n"));
    }
}

#[test]
fn ctrl_c_on_a_terminal_arrives_once() {
    let scratch = Scratch::new();
    let mut terminal = scratch
        .command("script")
        .args([
            "-qec",
            r#"stty -echo; echo $$; exec "$WRAPPER" record "$PROGRAM" 2>&-"#,
            "/dev/null",
        ])
        .env("SHELL", "/bin/sh")
        .env("WRAPPER", otrace())
        .env("PROGRAM", Build::plain("launch/signals.c").done())
        .spawn();
    let (wrapper, _program) = (terminal.read_line(), terminal.read_line());
    terminal.send("\x03");
    assert_eq!(terminal.read_line(), SIGINT.to_string());
    scratch.shell("kill -USR2 $1").arg(wrapper).succeeds();
    assert_eq!(terminal.read_line(), SIGUSR2.to_string());
    assert!(terminal.finish().status.success());
}

#[test]
fn stopping_the_job_stops_both_until_it_is_continued() {
    let scratch = Scratch::new();
    for send in [Running::signal, Running::signal_group] {
        let (mut running, program) = listener(&scratch);
        send(&running, SIGTSTP);
        await_state(program, "T");
        await_state(running.pid(), "T");
        send(&running, SIGCONT);
        assert_eq!(running.read_line(), SIGCONT.to_string());
        running.signal(SIGUSR2);
        assert_eq!(running.finish().stdout, format!("{SIGUSR2}\n"));
    }
}

#[test]
fn killing_the_wrapper_kills_the_program() {
    let scratch = Scratch::new();
    let (running, program) = listener(&scratch);
    running.signal(SIGKILL);
    await_state(program, "XZ");
    assert_eq!(running.finish().signal(), Some(SIGKILL));
}

#[test]
fn a_signal_to_the_programs_parent_reaches_the_wrappers() {
    let script = "trap 'echo told' USR1; otrace record -- sh -c 'kill -USR1 $PPID'; exit $?";
    assert_eq!(Scratch::new().shell(script).succeeds().stdout, "told\n");
}
