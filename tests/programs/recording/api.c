/* Every call of otrace.h, in the C that every standard of C and C++ accepts. */
#include <otrace.h>

#include <dlfcn.h>
#include <stdio.h>

int main(void) {
  errno = 42;
  otrace_range_begin("unseen");
  otrace_range_end();
  otrace_range_begin("outer");
  otrace_counter("residual", 8);
  otrace_counter("residual", 4);
  otrace_resume();
  otrace_range_begin("inner");
  otrace_mark("seen");
  otrace_counter("residual", 0.5);
  otrace_pause();
  otrace_pause();
  otrace_mark("unseen");
  otrace_range_end();
  otrace_range_begin("later");
  otrace_resume();
  otrace_range_end();
  otrace_range_end();
  printf("errno=%d\n", errno);
  return 0;
}
