// All that Kokkos 3.4 reports, with OpenMP inside it and around it.
#include <Kokkos_Core.hpp>
#include <Kokkos_Profiling_ProfileSection.hpp>

#include "stopwatch.h"

// Kokkos 3.4 tells no tool of a fence, but every back end hears of it. This one only counts.
static int fences;
struct FenceCounter : Kokkos::Impl::ExecSpaceInitializerBase {
  void initialize(const Kokkos::InitArguments &) override {}
  void finalize(bool) override {}
  void fence() override { fences++; }
  void print_configuration(std::ostream &, bool) override {}
};
static int registered = Kokkos::Impl::initialize_space_factory<FenceCounter>("999_FenceCounter");

static void kernels() {
  Kokkos::View<double *> a(Kokkos::view_alloc("a", Kokkos::WithoutInitializing), 1000);
  Kokkos::View<double *> b(Kokkos::view_alloc("b", Kokkos::WithoutInitializing), 1000);
  printf("a=%lu\nb=%lu\n", (unsigned long)a.data(), (unsigned long)b.data());

  int before = fences;
  long long inside, started = now();
  Kokkos::parallel_for("sleep", 1, [&](int) { inside = nap(15); });
  report("sleep", inside, started);
  printf("fences=%d\n", fences - before);

  Kokkos::Profiling::pushRegion("solve");
  double sum;
  Kokkos::parallel_for("fill", 1000, [=](int i) { a(i) = i; });
  Kokkos::parallel_reduce("sum", 1000, [=](int i, double &part) { part += a(i); }, sum);
  Kokkos::parallel_scan("prefix", 1000, [=](int i, double &part, bool) { part += a(i); });
  Kokkos::deep_copy(b, a);
  Kokkos::Profiling::popRegion();
  printf("sum=%.0f\n", sum);
}

static void mixed() {
  Kokkos::parallel_for("threaded", 1, [](int) {
#pragma omp parallel num_threads(2) // @region
    {
      Kokkos::Profiling::pushRegion("share");
      usleep(100);
      Kokkos::Profiling::popRegion();
    }
  });
}

static void sections() {
  Kokkos::Profiling::ProfilingSection first("first"), second("second");
  first.start();
  second.start();
  first.stop();
  Kokkos::Profiling::markEvent("halfway");
  second.stop();
}

int main(int argc, char **argv) {
  Kokkos::ScopeGuard kokkos(argc, argv);
  Kokkos::Tools::declareMetadata("solver.version", "4.6.01");
  Kokkos::Tools::declareMetadata("solver.steps", "12");
  kernels();
  mixed();
  sections();
  // A DualView whose two sides are one reports nothing, and this Kokkos has only the host's memory.
  Kokkos::Tools::modifyDualView("dual", &fences, false);
  Kokkos::Tools::syncDualView("dual", &fences, true);
}
