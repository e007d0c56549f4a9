// Regions in a template, in a lambda, and in the library that the argument names.
#include <dlfcn.h>

namespace heat {
template <class T> struct Solver {
  T cells[2];
  void step() {
#pragma omp parallel num_threads(2)
    {
#pragma omp task
      {
#pragma omp taskwait
        cells[0] = 1;
      }
#pragma omp barrier
    }
  }
};
} // namespace heat

static void iterate(int *cells) {
  [=] {
#pragma omp parallel num_threads(2)
    cells[0] = 1;
  }();
}

int main(int, char **arguments) {
  heat::Solver<int> solver;
  solver.step();
  iterate(solver.cells);
  void *plugin = dlopen(arguments[1], RTLD_NOW);
  reinterpret_cast<void (*)(int *)>(dlsym(plugin, "plugin_step"))(solver.cells);
  return dlclose(plugin);
}
