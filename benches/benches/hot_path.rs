//! What a thread pays to record, through the real library's entry points and with its drain running.

#![allow(unsafe_code, reason = "it calls the library as Kokkos does")]

use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::Command;

use criterion::{Criterion, Throughput};

fn main() {
    let (root, folder) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), tempfile::tempdir().unwrap());
    let build = ["build", "--profile=recorder", "--package=otrace-recorder", "--target-dir=target"];
    assert!(Command::new(env!("CARGO")).args(build).current_dir(&root).status().unwrap().success());
    let path = CString::new(root.join("target/recorder/libotrace.so").into_os_string().into_vec())
        .unwrap();

    // SAFETY: there is no other thread yet, and the functions have the signatures that Kokkos calls.
    let (begin, end) = unsafe {
        std::env::set_var("OTRACE_OUTPUT", folder.path().join("run.bin"));
        std::env::set_var("OTRACE_LAST", "256M");
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null());
        let find = |name: &CStr| libc::dlsym(library, name.as_ptr()) as usize;
        std::mem::transmute::<usize, extern "C" fn(i32, u64, u32, usize)>(find(
            c"kokkosp_init_library",
        ))(0, 20211015, 0, 0);
        (
            std::mem::transmute::<usize, extern "C" fn(*const c_char, u32, &mut u64)>(find(
                c"kokkosp_begin_parallel_for",
            )),
            std::mem::transmute::<usize, extern "C" fn(u64)>(find(c"kokkosp_end_parallel_for")),
        )
    };

    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("hot_path");
    group.throughput(Throughput::Elements(2));
    for (name, label) in [
        ("no label", std::ptr::null()),
        ("a label", c"Radiation::Transport::CalculateFluxes::x1".as_ptr()),
    ] {
        group.bench_function(name, |bench| {
            bench.iter(|| {
                begin(label, 1, &mut 0);
                end(0);
            })
        });
    }
    group.finish();
    criterion.final_summary();
}
