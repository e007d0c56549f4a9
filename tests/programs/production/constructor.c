// As a library, its first event is in its constructor, under the loader's lock. As a program, it loads one.
#include <dlfcn.h>
#include <otrace.h>

#ifdef LIBRARY
__attribute__((constructor)) static void early(void) { otrace_mark("constructor"); }
__attribute__((destructor)) static void late(void) { otrace_mark("destructor"); }
#else
int main(int argc, char **argv) { return argc > 1 && !dlopen(argv[1], RTLD_NOW); }
#endif
