//! Programs built by GCC are moved to libomp, unless that could harm them.

use std::fs;
use std::path::PathBuf;

use otrace_tests::{Build, Cmd, Scratch};

fn region() -> PathBuf {
    Build::gcc("launch/region.c").done()
}

#[test]
fn c_and_fortran_run_on_libomp_and_say_so_once() {
    let scratch = Scratch::new();
    for app in [region(), Build::gfortran("launch/sum.f90").done()] {
        let ran = scratch.record_unchanged(&[], app, |cmd| cmd);
        assert_eq!(ran.says("libomp.so.5 in place of libgomp").messages().len(), 3, "{ran:?}");
        assert_eq!(scratch.timeline("run.bin").of("omp.implicit_task").len(), 2);
    }
}

#[test]
fn the_user_can_decide_by_option_or_by_variable() {
    let scratch = Scratch::new();
    let run = |options, variable| scratch.record(options, region()).env("OTRACE_LIBOMP", variable);
    run(&["--no-libomp"], "on").succeeds().says("nothing was recorded: the program uses libgomp");
    run(&[], "OFF").succeeds().says("nothing was recorded");
    run(&["--no-libomp", "--libomp"], "off").succeeds().says("wrote run.bin");

    let copy = scratch.join("my libs: 1/libomp.so");
    fs::create_dir(copy.parent().unwrap()).unwrap();
    fs::copy("/usr/lib/llvm-22/lib/libomp.so.5", &copy).unwrap();
    let named = run(&["--libomp=my libs: 1/libomp.so"], "").args(["run", "cat /proc/$PPID/maps"]);
    assert!(named.succeeds().says("wrote run.bin").stdout.contains(copy.to_str().unwrap()));
}

#[test]
fn env_moves_programs_only_on_request() {
    let scratch = Scratch::new();
    let script = r#"eval "$(otrace env $1)"; "$2""#;
    scratch.shell(script).arg("").arg(region()).succeeds();
    assert_eq!(scratch.files(), [""; 0]);
    scratch.shell(script).arg("--libomp").arg(region()).succeeds();
    assert_eq!(scratch.files(), ["run.bin"]);
}

#[test]
fn a_program_that_libomp_would_harm_stays_on_libgomp() {
    let scratch = Scratch::new();
    for (build, cause) in [
        (Build::gcc("launch/target.c").flag("-foffload=disable"), "uses GCC's offloading"),
        (Build::gfortran("launch/sum.f90").flag("-fdefault-integer-8"), "omp_set_num_threads_8_"),
        (Build::gcc("launch/region.c").flag("-fsanitize=address"), "AddressSanitizer"),
    ] {
        let no_leak_check = |cmd: Cmd| cmd.env("ASAN_OPTIONS", "detect_leaks=0");
        let ran = scratch.record_unchanged(&[], build.done(), no_leak_check);
        ran.says("stays on libgomp").says(cause).says("nothing was recorded");
    }
}

#[test]
fn bound_threads_keep_their_places() {
    let scratch = Scratch::new();
    let bound = |cmd: Cmd| cmd.env("OMP_PROC_BIND", "spread").env("OMP_PLACES", "threads");
    let ran = scratch.record_unchanged(&[], Build::gcc("launch/places.c").done(), bound);
    assert_eq!(ran.says("wrote run.bin").stdout, "apart\n");

    // A run path of the old kind is searched before anything that the wrapper can set.
    let libgomp = scratch.command("gcc").arg("-print-file-name=libgomp.so.1").succeeds().stdout;
    let folder = libgomp.rsplit_once('/').unwrap().0;
    let pinned =
        Build::gcc("launch/places.c").flag(format!("-Wl,--disable-new-dtags,-rpath,{folder}"));
    scratch.record_unchanged(&[], pinned.done(), bound).says("stays on libgomp").says("one place");
}

#[test]
fn a_libgomp_that_turns_up_later_is_met_with_the_option() {
    let scratch = Scratch::new();
    let launched = |options| {
        scratch
            .record(options, "mpirun")
            .args(["--oversubscribe", "-n", "2"])
            .arg(region())
            .succeeds()
    };
    launched(&[]).says("the program uses libgomp, which reports no events; --libomp");
    launched(&["--libomp"]).says("wrote run.bin: 2 processes");

    let library = Build::gcc("launch/region.c").flag("-Dmain=region").shared().done();
    let kokkos = Build::kokkos("launch/kokkos_region.cpp").done();
    let loaded = |options| scratch.record(options, &kokkos).arg(&library).succeeds();
    loaded(&[])
        .says("wrote run.bin")
        .says("OpenMP ran on libgomp, which reports no events; --libomp");
    assert_eq!(loaded(&["--libomp"]).messages().len(), 2);
    assert_eq!(scratch.timeline("run.bin").of("omp.parallel").len(), 1);
}
