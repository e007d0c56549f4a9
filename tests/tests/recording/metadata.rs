//! What a trace says of its run.

use std::collections::BTreeSet;

use otrace_tests::{Build, Scratch, Value, json, query};

#[test]
fn the_run_is_described_in_info_and_in_perfetto() {
    let (scratch, program) = (Scratch::new(), Build::clang("recording/host.c").done());
    let variables = [
        ("OMP_PROC_BIND", "spread"),
        ("OMP_PLACES", "threads"),
        ("KOKKOS_NUM_THREADS", "3"),
        ("SLURM_CLUSTER_NAME", "aurochs"),
        ("SLURM_JOB_ID", "4711"),
        ("SLURM_JOB_NUM_NODES", "12"),
        ("ACCESS_TOKEN", "hunter2"),
    ];
    (scratch.record(&["--meta", "mesh=64", "--meta", "version=4.6.01"], &program))
        .args(["--steps", "it's two"])
        .with(|command| command.envs(variables).env_remove("USER").env_remove("LOGNAME"))
        .succeeds();
    let process = scratch.info("run.bin")["processes"][0].take();
    let metadata = process["metadata"].as_object().unwrap();

    let shell = |line: &str| scratch.shell(line).succeeds().stdout.trim().to_owned();
    let expected = json!({
        "user": shell("id -un"), "host": shell("uname -n"),
        "executable": program, "directory": scratch.path(),
        "command_line": format!(r"{} --steps 'it'\''s two'", program.display()),
        "cluster": "aurochs", "job_id": 4711, "job_nodes": 12,
        "OMP_PROC_BIND": "spread", "KOKKOS_NUM_THREADS": 3, "mesh": 64, "version": "4.6.01",
        "openmp.interface": "OMPT 5",
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(metadata.get(key), Some(value), "{key}");
    }
    let text = |key: &str| metadata[key].as_str().unwrap();
    assert!(text("openmp.runtime").starts_with("LLVM") && text("libraries").contains("/libomp.so"));
    let age = shell(&format!("echo $(($(date +%s) - $(date +%s -d {})))", text("launch_date")));
    assert!(age.parse::<u32>().unwrap() < 600);
    let shown = scratch.otrace(&["info", "run.bin"]).succeeds().stdout;
    assert!(shown.contains("aurochs") && !shown.contains("hunter2"), "{shown}");

    // Each thread is bound to one processor, and to its own if there are two.
    let threads = process["threads"].as_array().unwrap();
    let cpus: Vec<u32> =
        threads.iter().map(|thread| thread["cpus"].as_str().unwrap().parse().unwrap()).collect();
    let available = shell("nproc").parse::<usize>().unwrap();
    assert_eq!(BTreeSet::from_iter(&cpus).len(), available.min(2));
    let binding = format!("main thread: {}; OpenMP worker 1: {}", cpus[0], cpus[1]);
    assert_eq!(text("cpu_binding"), binding);

    let page = "select name, coalesce(int_value, str_value) as value from metadata";
    let [page] = query(scratch.convert("run.bin", "run.pftrace"), [page]);
    for (key, value) in metadata {
        let is_named = |row: &&Value| row["name"].as_str().unwrap().ends_with(&format!(": {key}"));
        let row = page.iter().find(is_named);
        assert_eq!(row.map(|row| &row["value"]), Some(value), "{key} in {page:#?}");
    }
    assert!(!json!(page).to_string().contains("hunter2"));
}
