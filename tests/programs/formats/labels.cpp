// Labels that each format must escape in its own way.
#include <Kokkos_Core.hpp>

int main(int count, char **arguments) {
  Kokkos::ScopeGuard kokkos(count, arguments);
  for (const char *label : {"say \"hi\" \\", "two\nlines", "bad \xff\xfe", "é漢🦀"}) {
    Kokkos::View<int *> from(std::string(label), 8), to(std::string("to"), 8);
    Kokkos::parallel_for(label, 8, [=](int i) { from(i) = i; });
    Kokkos::deep_copy(to, from);
    Kokkos::Profiling::markEvent(label);
  }
}
