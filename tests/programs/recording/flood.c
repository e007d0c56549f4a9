// Four threads record 2,500,000 events each: a counter that counts up, and after each value four marks.
#include <otrace.h>
#include <pthread.h>

static void *flood(void *unused) {
  for (int i = 0; i < 500000; i++) {
    otrace_counter("sequence", i);
    for (const char *name = "abcd"; *name; name++) otrace_mark(name);
  }
  return NULL;
}

int main(void) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, flood, NULL);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}
