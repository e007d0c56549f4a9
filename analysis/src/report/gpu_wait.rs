//! Tells the spans in which a host thread waits for a device.

use otrace_timeline::{Arg, Category, Detail, Process, Role};

/// How the names of Kokkos's execution and memory spaces on devices begin.
const DEVICE_SPACES: [&str; 5] = ["Cuda", "HIP", "SYCL", "OpenMPTarget", "OpenACC"];

/// Whether the self time of the span that begins with `details` is spent waiting for a device.
#[inline]
pub(super) fn waits_for_gpu(process: &Process, role: Role, details: &[Detail]) -> bool {
    match role.category() {
        Category::OmpTarget | Category::OmpSubmit | Category::OmpData | Category::GpuWait => true,
        Category::KokkosKernel | Category::KokkosFence | Category::KokkosCopy => {
            !details.contains(&Detail::Flag(Arg::LaunchOnly))
                && details.iter().any(|detail| names_a_device(process, detail))
        }
        _ => false,
    }
}

fn names_a_device(process: &Process, detail: &Detail) -> bool {
    let Detail::Text(Arg::Backend | Arg::SrcSpace | Arg::DestSpace, space) = *detail else {
        return false;
    };
    let space = &process.texts[space];
    DEVICE_SPACES.iter().any(|device| space.starts_with(device)) && !space.contains("Host")
}
