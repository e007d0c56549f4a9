//! Link options for `libotrace.so`.

fn main() {
    // A hard pause makes the OpenMP runtime unload its tool, under the drain thread.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
