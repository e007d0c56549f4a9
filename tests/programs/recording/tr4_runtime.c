// Stands in for IBM XL 16.1's runtime, which has the OMPT of Technical Report 4.
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct Tool {
  int (*initialize)(void *lookup, struct Tool *);
  void (*finalize)(struct Tool *);
} Tool;

enum {
  THREAD_BEGIN = 1, THREAD_END, PARALLEL_BEGIN, PARALLEL_END, TASK_CREATE, TASK_SCHEDULE,
  IMPLICIT_TASK, TARGET, DATA_OP, SUBMIT, CONTROL_TOOL, DEVICE_INITIALIZE, IDLE, SYNC_WAIT, RELEASED,
  DEPENDENCES, DEPENDENCE, WORK, MASTER, MAP, SYNC, LOCK_INIT, LOCK_DESTROY, ACQUIRE, ACQUIRED,
  NEST_LOCK, FLUSH, CANCEL,
};
enum { BEGIN = 1, END, NEVER = 1, SOMETIMES, ALWAYS = 4 };

// Every argument is an integer or a pointer, and travels in a word of its own.
typedef long (*Callback)(long, long, long, long, long, long, long);
static Callback callbacks[CANCEL + 1];
static Tool *tool;

static long call(int event, long *a) {
  return callbacks[event] ? callbacks[event](a[0], a[1], a[2], a[3], a[4], a[5], a[6]) : 0;
}
#define CALL(event, ...) call(event, (long[7]){__VA_ARGS__})
#define AT(object) ((long)&(object))

static int set_callback(int event, Callback callback) {
  if (event > CANCEL) abort();
  if (event == MAP) return NEVER;
  callbacks[event] = callback;
  return event == CANCEL ? SOMETIMES : ALWAYS;
}

static void *lookup(const char *name) {
  return strcmp(name, "ompt_set_callback") ? NULL : set_callback;
}

static uint64_t region;

static void synchronize(int kind, uint64_t *task) {
  CALL(SYNC, kind, BEGIN, AT(region), AT(*task));
  CALL(SYNC_WAIT, kind, BEGIN, AT(region), AT(*task));
  CALL(SYNC_WAIT, kind, END, AT(region), AT(*task));
  CALL(SYNC, kind, END, AT(region), AT(*task));
}

static void *worker(void *unused) {
  uint64_t thread = 0, task = 0;
  CALL(THREAD_BEGIN, 2, AT(thread));
  CALL(IMPLICIT_TASK, BEGIN, AT(region), AT(task), 2, 1, -1);
  synchronize(1, &task);
  CALL(IMPLICIT_TASK, END, 0, AT(task), 2, 1, -1);
  CALL(IDLE, BEGIN);
  CALL(IDLE, END);
  CALL(THREAD_END, AT(thread));
  return NULL;
}

static void tasks(uint64_t *parent) {
  uint64_t first = 0, second = 0;
  struct { long address; unsigned flags; } out = {0x10, 1}, in = {0x10, 2};
  CALL(TASK_CREATE, AT(*parent), 0, AT(first), 3, 1);
  CALL(DEPENDENCES, AT(first), AT(out), 1);
  CALL(TASK_CREATE, AT(*parent), 0, AT(second), 3, 1);
  CALL(DEPENDENCES, AT(second), AT(in), 1);
  CALL(DEPENDENCE, AT(first), AT(second));
  for (uint64_t **task = (uint64_t *[]){&first, &second, NULL}; *task; task++) {
    CALL(TASK_SCHEDULE, AT(*parent), 4, AT(**task));
    CALL(TASK_SCHEDULE, AT(**task), 1, AT(*parent));
  }
  synchronize(2, parent);
  synchronize(3, parent);
}

static void mutexes(void) {
  CALL(LOCK_INIT, 0x11, 0, 0, 0x40);
  for (int *kind = (int[]){0x11, 0x12, 0x13, 0x14, 0x20, 0}; *kind; kind++) {
    CALL(ACQUIRE, *kind, 0, 0, 0x40);
    CALL(ACQUIRED, *kind, 0x40);
    CALL(RELEASED, *kind, 0x40);
  }
  // A test that fails looks like any other request.
  CALL(ACQUIRE, 0x11, 0, 0, 0x40);
  CALL(LOCK_DESTROY, 0x11, 0x40);
}

static void offload(uint64_t *task) {
  CALL(DEVICE_INITIALIZE, 2, AT("Volta"));
  CALL(TARGET, 1, BEGIN, 2, AT(*task), 1);
  CALL(DATA_OP, 1, 1, 1, 0x100, 0x900, 80);
  CALL(DATA_OP, 1, 2, 2, 0x100, 0x900, 80);
  CALL(SUBMIT, 1, 3, -2);
  CALL(DATA_OP, 1, 4, 3, 0x100, 0x900, 80);
  CALL(DATA_OP, 1, 5, 4, 0x100, 0x900, 80);
  CALL(TARGET, 1, END, 2, AT(*task), 1);
}

__attribute__((destructor)) static void shut_down(void) { tool->finalize(tool); }

int main(void) {
  void *library = dlopen(getenv("OMP_TOOL_LIBRARIES"), RTLD_LAZY);
  Tool *(*start)(unsigned, const char *) = dlsym(library, "ompt_start_tool");
  tool = start(201611, "Stand-in for XL");
  if (!tool->initialize(lookup, tool)) return 1;

  uint64_t thread = 0, initial = 0, task = 0;
  CALL(THREAD_BEGIN, 1, AT(thread));
  CALL(TASK_CREATE, 0, 0, AT(initial), 1);
  CALL(PARALLEL_BEGIN, AT(initial), 0, AT(region), 2, 2);
  CALL(IMPLICIT_TASK, BEGIN, AT(region), AT(task), 2, 0, -1);
  pthread_t other;
  pthread_create(&other, NULL, worker, NULL);
  pthread_join(other, NULL);
  CALL(WORK, 1, BEGIN, AT(region), AT(task), 100);
  CALL(CANCEL, AT(task), 0x14);
  CALL(WORK, 1, END, AT(region), AT(task));
  CALL(MASTER, BEGIN, AT(region), AT(task));
  tasks(&task);
  CALL(MASTER, END, AT(region), AT(task));
  mutexes();
  CALL(FLUSH, AT(thread));
  synchronize(1, &task);
  CALL(IMPLICIT_TASK, END, 0, AT(task), 2, 0, -1);
  CALL(PARALLEL_END, AT(region), AT(initial), 2);
  offload(&initial);
  return (int)CALL(CONTROL_TOOL, 3);
}
