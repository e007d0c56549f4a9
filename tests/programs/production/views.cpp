// Keeps as many views of 800 bytes as its argument says, inside one region, through 400,000 kernels.
#include <Kokkos_Core.hpp>
#include <vector>

int main(int, char** argv) {
  Kokkos::initialize();
  {
    Kokkos::Profiling::pushRegion("whole run");
    std::vector<Kokkos::View<double*>> kept;
    for (int i = atoi(argv[1]); i; i--) kept.emplace_back("kept", 100);
    for (int i = 0; i < 400000; i++) Kokkos::parallel_for("advance", 1, KOKKOS_LAMBDA(int){});
    Kokkos::View<double*> late("late", 1000);
    Kokkos::Profiling::popRegion();
  }
  Kokkos::finalize();
}
