// Uses the C API, and no runtime.
#include "otrace.h"

int main(void) {
  otrace_range_begin("work");
  otrace_range_end();
}
