// Kokkos on a real NVIDIA GPU, for scripts/gpu-check. The argument chooses what it does.
#include <Kokkos_Core.hpp>

#include <cstdio>
#include <cstdlib>
#include <string>

using Kokkos::Cuda;
using Field = Kokkos::View<double *>;

__device__ unsigned long long device_nanos() {
  unsigned long long nanos;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanos));
  return nanos;
}

// Launches a kernel that keeps one thread busy for this long.
void spin(const std::string &label, const Cuda &stream, unsigned long long micros) {
  Kokkos::parallel_for(
      label, Kokkos::RangePolicy<Cuda>(stream, 0, 1), [=] __device__(int) {
        for (auto end = device_nanos() + 1000 * micros; device_nanos() < end;) {
        }
      });
}

// Three steps on two streams, then a kernel whose length by CUDA's events is printed in nanoseconds.
void steps() {
  const int size = 4 << 20;
  auto streams = Kokkos::Experimental::partition_space(Cuda(), 1, 1);
  Field field("field", size);
  Kokkos::View<double *, Kokkos::CudaHostPinnedSpace> host("field on host", size);
  spin("warm up", streams[0], 1);
  Kokkos::parallel_for("fill", size, KOKKOS_LAMBDA(int i) { field(i) = i; });
  Kokkos::fence();
  for (int step = 0; step < 3; ++step) {
    Kokkos::Profiling::pushRegion("step");
    spin("interior", streams[0], 2000);
    spin("boundary", streams[1], 600);
    Kokkos::deep_copy(streams[1], host, field);
    spin("unpack halo", streams[1], 400);
    Kokkos::fence("end of step");
    Kokkos::Profiling::popRegion();
  }
  double sum = 0;
  Kokkos::parallel_reduce("sum", size, KOKKOS_LAMBDA(int i, double &part) { part += field(i); }, sum);

  cudaEvent_t before, after;
  cudaEventCreate(&before);
  cudaEventCreate(&after);
  cudaEventRecord(before, streams[0].cuda_stream());
  spin("known length", streams[0], 10000);
  cudaEventRecord(after, streams[0].cuda_stream());
  cudaEventSynchronize(after);
  float millis = 0;
  cudaEventElapsedTime(&millis, before, after);
  std::printf("%.0f\n", 1e6 * millis);
}

// Prints the nanoseconds that each of many 10 µs kernels takes.
void short_kernels() {
  const int count = 50000;
  const std::string label = "short";
  Cuda stream;
  for (int i = 0; i < 1000; ++i) spin(label, stream, 10);
  stream.fence();
  Kokkos::Timer timer;
  for (int i = 0; i < count; ++i) spin(label, stream, 10);
  stream.fence();
  std::printf("%.1f\n", 1e9 * timer.seconds() / count);
}

// Keeps the GPU busy until it is killed, and prints how many kernels have finished.
void until_killed() {
  Cuda stream;
  for (int done = 10;; done += 10) {
    for (int i = 0; i < 10; ++i) spin("busy", stream, 1000);
    stream.fence();
    std::printf("%d\n", done);
    std::fflush(stdout);
  }
}

// Exits without finalizing, with twenty kernels queued, and perhaps one more that outlasts any wait.
void leave(bool endless) {
  Cuda stream;
  for (int i = 0; i < 20; ++i) spin("queued", stream, 5000);
  if (endless) spin("endless", stream, 600000000);
  std::exit(0);
}

int main(int count, char **words) {
  Kokkos::ScopeGuard kokkos(count, words);
  const std::string mode = count > 1 ? words[1] : "steps";
  if (mode == "steps") steps();
  if (mode == "short") short_kernels();
  if (mode == "killed") until_killed();
  if (mode == "exit" || mode == "endless") leave(mode == "endless");
}
