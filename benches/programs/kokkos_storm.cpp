// A storm of tiny Kokkos kernels, under labels like a real solver's: kokkos_storm kernels COUNT.
#include <Kokkos_Core.hpp>
#include <string>
#include <vector>

int main(int count, char **words) {
  if (count != 3) return 2;
  long events = std::stol(words[2]);
  Kokkos::ScopeGuard kokkos;
  std::vector<std::string> labels;
  for (const char *part : {"Hydro", "Radiation::Transport", "AMR", "Particles::Tracer"})
    for (const char *stage : {"CalculateFluxes", "PackBoundaryBuffers", "ConservedToPrimitive", "EstimateTimestep"})
      for (const char *variant : {"x1", "x2", "x3 [halo, level-synchronized]"})
        labels.push_back(std::string(part) + "::" + stage + "::" + variant);

  Kokkos::View<double *> field("field", 1);
  const std::string step = "Driver::Step";
  for (long made = 0; made < events; made += 2 * labels.size() + 2) {
    Kokkos::Profiling::pushRegion(step);
    for (const std::string &label : labels) Kokkos::parallel_for(label, 1, KOKKOS_LAMBDA(int i) { field(i)++; });
    Kokkos::Profiling::popRegion();
  }
}
