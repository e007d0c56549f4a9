//! `otrace record` and `otrace env`: what the user sees of them, and what the program does not.

mod process;
mod tools;

use std::fs;
use std::path::PathBuf;

use otrace_tests::{Build, Scratch, json, otrace};

fn region() -> PathBuf {
    Build::clang("launch/region.c").done()
}

#[test]
fn the_closing_message_gives_the_file_its_events_and_the_next_step() {
    let scratch = Scratch::new();
    let ran = scratch.record_unchanged(&["-o", "my run.bin"], region(), |cmd| cmd);
    let events = &scratch.info("my run.bin")["events"];
    let size = fs::metadata(scratch.join("my run.bin")).unwrap().len() as f64 / 1024.0;
    assert_eq!(
        ran.messages(),
        [
            &format!("otrace: wrote 'my run.bin': {events} events, {size:.2} KiB"),
            "otrace: next: `otrace view 'my run.bin'`, `otrace report 'my run.bin'` or \
             `otrace convert 'my run.bin' -o 'my run.pftrace'`"
        ]
    );
    assert_eq!(scratch.files(), ["my run.bin"]);
}

#[test]
fn an_earlier_trace_is_set_aside_even_by_a_run_that_records_nothing() {
    let scratch = Scratch::new();
    scratch.record(&[], region()).succeeds();
    let earlier = fs::read(scratch.join("run.bin")).unwrap();
    scratch
        .record(&[], "true")
        .succeeds()
        .says("nothing was recorded: no OpenMP runtime or Kokkos");
    assert_eq!(scratch.files(), ["run.bin.old"]);
    assert_eq!(fs::read(scratch.join("run.bin.old")).unwrap(), earlier);
}

#[test]
fn bad_options_are_refused_before_anything_starts() {
    let scratch = Scratch::new();
    for (option, cause) in [
        ("--max-size=lots", "not a size"),
        ("--last=1k", "less than"),
        ("--events=tusks", "not one of"),
        ("--delay=soon", "not a duration"),
        ("--on-full=panic", "neither wait nor drop"),
        ("--paused=maybe", "neither on nor off"),
        ("--meta=oops", "key=value"),
        ("--output=.", "it is a folder"),
        ("--output=/dev/null", "regular file"),
        ("--output=absent/run.bin", "no folder absent"),
        ("--ring-dir=absent", "no folder absent"),
        ("--libomp=absent.so", "no file absent.so"),
    ] {
        scratch.record(&[option], "touch").arg("started").exits(2).says(cause);
        assert_eq!(scratch.otrace(&["env", option]).exits(2).says(cause).stdout, "");
    }
    let not_libomp = format!("--libomp={}", region().display());
    scratch.record(&[&not_libomp], "touch").arg("started").exits(2).says("neither LLVM's libomp");
    assert_eq!(scratch.files(), [""; 0]);

    fs::copy(region(), scratch.join("app")).unwrap();
    scratch.record(&["-o", "app"], "./app").exits(1).says("is the program itself");
    assert_eq!(scratch.files(), ["app"]);
}

#[test]
fn a_fault_in_the_set_up_costs_the_trace_and_not_the_job() {
    let scratch = Scratch::new();
    for (name, value, message) in [
        ("OTRACE_MAX_SIZE", "lots", "ignoring OTRACE_MAX_SIZE"),
        ("OTRACE_LIBOMP", "perhaps", "ignoring OTRACE_LIBOMP"),
        ("OTRACE_LIBRARY", "absent.so", "running the program unrecorded: OTRACE_LIBRARY is"),
        ("OTRACE_OUTPUT", "absent/run.bin", "nothing was recorded: cannot write in absent"),
    ] {
        scratch.record_unchanged(&[], region(), |cmd| cmd.env(name, value)).says(message);
    }
}

#[test]
fn options_become_variables_and_win_over_them() {
    let scratch = Scratch::new();
    let options = "-o a.bin --events -mutex --paused=off --delay 1s --duration 2s --gpu off \
        --max-size 1G --last 1M --on-full drop --ring-size 8k --ring-dir . --clock monotonic \
        --kokkos-fence --meta a=1,2 --meta b=3";
    let ran = scratch
        .record(&options.split(' ').collect::<Vec<_>>(), "printenv")
        .env("OTRACE_OUTPUT", "b.bin")
        .env("OTRACE_PAUSED", "on")
        .env("OTRACE_META", "a=0,c=4")
        .succeeds();
    let set: Vec<_> = ran.stdout.lines().filter_map(|line| line.strip_prefix("OTRACE_")).collect();
    let here = scratch.path().display();
    let expected = format!(
        "OUTPUT={here}/a.bin EVENTS=-mutex PAUSED=off DELAY=1s DURATION=2s GPU=off MAX_SIZE=1G \
         LAST=1M ON_FULL=drop RING_SIZE=8k RING_DIR={here} CLOCK=monotonic KOKKOS_FENCE=on \
         META=c=4,a=1\\,2,b=3"
    );
    for variable in expected.split(' ') {
        assert!(set.contains(&variable), "{variable} is not among {set:?}");
    }
}

#[test]
fn exports_survive_a_shell_and_fix_no_run() {
    let scratch = Scratch::new();
    let name = "it's  $(touch x) `touch y` \"*\"\n;!.bin";
    let script = r#"otrace env -o "$1" --meta "k=$1" > exports && mkdir away && cd away &&
        sh -c '. ../exports; test -z "$OTRACE_RUN_ID" && "$0" && "$0"' "$2""#;
    assert_eq!(scratch.shell(script).arg(name).arg(region()).succeeds().stderr, "");
    assert_eq!(scratch.files(), ["away", "exports", name, &format!("{name}.old")]);
    let processes = &scratch.info(name)["processes"];
    assert_eq!(processes.as_array().unwrap().len(), 1);
    assert_eq!(processes[0]["metadata"]["k"], name);
}

#[test]
fn an_inner_wrapper_joins_the_run_unless_it_has_an_output_of_its_own() {
    let scratch = Scratch::new();
    let script = r#"otrace record -- bash -c '"$0"; otrace record "$0"
        otrace record -o own.bin "$0"; otrace record printenv OMP_TOOL_LIBRARIES' "$1""#;
    let ran = scratch.shell(script).arg(region()).succeeds();
    ran.says("wrote own.bin: ").says("wrote run.bin: 2 processes, ");
    assert_eq!(ran.messages().len(), 4, "{ran:?}");
    assert_eq!(ran.stdout.matches("libotrace.so").count(), 1, "{ran:?}");
}

#[test]
fn mpirun_may_be_inside_or_outside_and_only_rank_0_speaks() {
    let scratch = Scratch::new();
    let ranks = || {
        let info = scratch.info("run.bin");
        json!(info["processes"].as_array().unwrap().iter().map(|p| &p["rank"]).collect::<Vec<_>>())
    };
    let ran = scratch.mpirun(3).arg(otrace()).args(["record", "--"]).arg(region()).succeeds();
    assert_eq!(ran.says("(rank 0; the others write beside it)").messages().len(), 2, "{ran:?}");
    assert_eq!(ranks(), json!([0, 1, 2]));

    let ran = scratch.record(&[], "mpirun").args(["--oversubscribe", "-n", "2"]).arg(region());
    assert_eq!(ran.succeeds().says("wrote run.bin: 2 processes, ").messages().len(), 2);
    assert_eq!(ranks(), json!([0, 1]));
    let old = ["run.bin", "run.bin.old", "run.r1.bin", "run.r1.bin.old", "run.r2.bin.old"];
    assert_eq!(scratch.files(), old);
}
