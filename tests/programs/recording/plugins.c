// Loads, runs and unloads each library that is named, and prints where its code was.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
#pragma omp parallel num_threads(2)
  dlerror();
  for (int i = 1; i < argc; i++) {
    void *library = dlopen(argv[i], RTLD_NOW);
    void (**run)(void) = dlsym(library, "run");
    printf("%p\n", *run);
    (*run)();
    dlclose(library);
  }
}
