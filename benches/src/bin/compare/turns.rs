//! Running contenders in turns of some milliseconds, so that all meet the same machine.
//!
//! A shared machine's speed drifts by tens of percent within a second, which would drown what one whole run
//! differs from the next. So all contenders are started, and each is stopped while another has its turn. Turns
//! are as long as the last round found the runs to be, relatively, so that all end together.

#![allow(
    unsafe_code,
    reason = "the standard library cannot stop a process, or wait for one for a while"
)]

use std::fs;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::sample::{Running, Usage};

/// Runs what `commands` gives once a round, after a round for practice. The quickest has turns of `shortest`.
pub fn take<const N: usize>(
    rounds: usize,
    shortest: Duration,
    mut commands: impl FnMut() -> Result<[Command; N]>,
) -> Result<Vec<[Usage; N]>> {
    let (mut all, mut totals) = (Vec::new(), [f64::EPSILON; N]);
    for number in 0..=rounds {
        let least = totals.into_iter().fold(f64::INFINITY, f64::min);
        let usages =
            round(commands()?, totals.map(|total| shortest.mul_f64(total / least)), number)?;
        totals = std::array::from_fn(|contender| totals[contender] + usages[contender].wall);
        all.extend((number > 0).then_some(usages));
    }
    Ok(all)
}

/// In what it returns, the wall time is that of a contender's own turns.
fn round<const N: usize>(
    commands: [Command; N],
    turns: [Duration; N],
    first: usize,
) -> Result<[Usage; N]> {
    let (mut waiting, mut running) = (commands.map(Some), [const { None::<Running> }; N]);
    let (mut walls, mut usages) = ([0.0; N], [None; N]);
    for contender in (first..).map(|turn| turn % N) {
        let start = Instant::now();
        if let Some(command) = waiting[contender].take() {
            running[contender] = Some(Running::start(command)?);
        }
        let Some(process) = &running[contender] else { continue };
        let has_ended = give_turn(process, turns[contender])?;
        walls[contender] += start.elapsed().as_secs_f64();
        if let Some(process) = running[contender].take_if(|_| has_ended) {
            usages[contender] = Some(Usage { wall: walls[contender], ..process.finish()? });
        }
        if usages.iter().all(Option::is_some) {
            break;
        }
    }
    Ok(usages.map(|usage| usage.expect("all have ended")))
}

/// Lets `process` run for `turn`, and returns whether it has ended.
fn give_turn(process: &Running, turn: Duration) -> Result<bool> {
    // `otrace record` sleeps meanwhile, and would have work to do if it were stopped and continued itself.
    let pid = process.pid;
    let program = || match process.is_wrapper() {
        true => fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"))
            .ok()?
            .split(' ')
            .next()?
            .parse()
            .ok(),
        false => Some(pid),
    };
    // SAFETY: it takes no pointer.
    let send =
        |signal| program().is_some_and(|program| unsafe { libc::kill(program, signal) } == 0);
    send(libc::SIGCONT);
    while !ends_within(pid, turn)? {
        if send(libc::SIGSTOP) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn ends_within(pid: i32, time: Duration) -> Result<bool> {
    // SAFETY: the descriptor is new, and each pointer is to a local.
    unsafe {
        let fd = libc::syscall(libc::SYS_pidfd_open, pid, 0) as i32;
        ensure!(fd >= 0, "cannot watch a process: {}", std::io::Error::last_os_error());
        let fd = OwnedFd::from_raw_fd(fd);
        let mut watch = libc::pollfd { fd: fd.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        let timeout =
            libc::timespec { tv_sec: time.as_secs() as i64, tv_nsec: time.subsec_nanos().into() };
        Ok(libc::ppoll(&mut watch, 1, &timeout, std::ptr::null()) > 0)
    }
}
