// Heat spreading from a hot square in a cold plate, with Kokkos.
//
//   c++ -O2 -g -I/usr/include/trilinos heat.cpp -o heat -ltrilinos_kokkoscore -ldl
//   otrace record -- ./heat
//
// It knows nothing of otrace: the timeline takes its names from the labels below.
#include <Kokkos_Core.hpp>
#include <cstdio>
#include <utility>

using Field = Kokkos::View<double **, Kokkos::LayoutRight>;
constexpr int SIDE = 512, STEPS = 200, STEPS_PER_OUTPUT = 50;

static void heat_the_middle(Field t) {
  Kokkos::parallel_for(
      "initialize", Kokkos::RangePolicy<>(SIDE / 4, 3 * SIDE / 4), KOKKOS_LAMBDA(int i) {
        for (int j = SIDE / 4; j < 3 * SIDE / 4; j++) t(i, j) = 100;
      });
}

// One explicit step. The edge stays at 0.
static void diffuse(Field t, Field next) {
  Kokkos::parallel_for(
      "diffuse", Kokkos::RangePolicy<>(1, SIDE - 1), KOKKOS_LAMBDA(int i) {
        for (int j = 1; j < SIDE - 1; j++)
          next(i, j) = 0.2 * (t(i, j) + t(i - 1, j) + t(i + 1, j) + t(i, j - 1) + t(i, j + 1));
      });
}

static double mean(Field t) {
  double sum = 0;
  Kokkos::parallel_reduce(
      "mean", SIDE,
      KOKKOS_LAMBDA(int i, double &partial) {
        for (int j = 0; j < SIDE; j++) partial += t(i, j);
      },
      sum);
  return sum / (SIDE * SIDE);
}

static void output(int step, Field t) {
  Kokkos::Profiling::pushRegion("output");
  auto snapshot = Kokkos::create_mirror(t);
  Kokkos::deep_copy(snapshot, t);
  std::printf("step %3d: mean %.3f, at a corner of the square %.3f\n", step, mean(t),
              snapshot(SIDE / 4, SIDE / 4));
  Kokkos::Profiling::popRegion();
}

int main(int argc, char **argv) {
  Kokkos::ScopeGuard kokkos(argc, argv);
  Field t("temperature", SIDE, SIDE), next("next temperature", SIDE, SIDE);
  heat_the_middle(t);
  for (int step = 1; step <= STEPS; step++) {
    Kokkos::Profiling::pushRegion("time step");
    diffuse(t, next);
    std::swap(t, next);
    if (step % STEPS_PER_OUTPUT == 0) output(step, t);
    Kokkos::Profiling::popRegion();
  }
}
