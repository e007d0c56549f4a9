//! `otrace diff`, as a person and a CI job use it.

use otrace_tests::{Build, Scratch};

#[test]
fn a_slower_region_is_shown_and_fails_the_gate() {
    let (scratch, program) = (Scratch::new(), Build::clang("planted/phases.c").done());
    scratch.record(&["-o", "fast.bin"], &program).arg("20").succeeds();
    scratch.record(&["-o", "slow.bin"], &program).arg("400").succeeds();
    let diff = |options: &[&str]| scratch.otrace(&["diff"]).args(options);

    // How long the other phase takes is up to the machine.
    let text = diff(&["fast.bin", "slow.bin", "--match", "solve"]).succeeds().stdout;
    assert!(
        text.contains("Slower") && text.contains("\n  solve ") && !text.contains("Faster"),
        "{text}"
    );
    let gate = ["--match", "solve", "--fail-above", "5%"];
    diff(&["fast.bin", "slow.bin"]).args(gate).exits(3).says("regression: solve is");
    diff(&["slow.bin", "fast.bin"]).args(gate).succeeds();
    diff(&["slow.bin", "slow.bin", "--fail-above", "0%"]).succeeds();
    diff(&["fast.bin", "slow.bin", "--fail-above", "5%", "--match", "sovle"])
        .exits(1)
        .says("sovle");
    diff(&["fast.bin", "slow.bin", "--fail-above", "much"]).exits(2).says("such as 5%");

    let json = diff(&["fast.bin", "slow.bin", "--json"]).args(gate).exits(3).json();
    let solve = &json["regions"][0];
    assert!(json["regression"] == true && solve["regression"] == true, "{json:#}");
    assert!(solve["after"]["total_ns"].as_u64() >= Some(400_000_000), "{json:#}");
}

#[test]
fn the_gate_refuses_an_incomplete_trace() {
    let (scratch, program) = (Scratch::new(), Build::clang("planted/phases.c").done());
    scratch.record(&["-o", "whole.bin"], &program).arg("1").succeeds();
    scratch.record(&["-o", "cut.bin"], &program).args(["1", "killed"]).run();
    for runs in [["whole.bin", "cut.bin"], ["cut.bin", "whole.bin"]] {
        let diff = || scratch.otrace(&["diff"]).args(runs);
        diff().args(["--fail-above", "5%"]).exits(1).says("cut.bin is incomplete");
        let text = diff().succeeds().stdout;
        assert!(text.lines().next().unwrap().contains("incomplete"), "{text}");
    }
}
