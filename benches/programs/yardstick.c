// The tools that otrace is measured against. Each takes the callbacks that otrace takes by default.
//
//   -DEMPTY  does nothing: what it costs a runtime to call a tool at all
//   -DFLOOR  reads the counter and stores 16 bytes in a 1 MiB ring that nobody drains; leaves the number
//            of events in the file `events`
//   -DOTF2   writes the same events with libotf2, timed by the same counter, to the archive `otf2/run`
#include <omp-tools.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <x86intrin.h>

enum { MAX_THREADS = 1024 };

typedef enum { ENTER, LEAVE, FORK, JOIN, CREATE, SWITCH, COMPLETE } Event;

#if defined EMPTY

#define site(address) 0
#define label(text) 0
#define put(event, value) ((void)0)
#define put_transfer(region, src, dest, bytes) ((void)0)
#define new_task() 0

#else

static atomic_uint threads;
static _Thread_local uint64_t tasks;
static uint64_t new_task(void) { return ++tasks; }

#endif
#if defined FLOOR

enum { SLOTS = 1 << 16 };
typedef struct {
  uint64_t slots[SLOTS][2], count;
} Ring;
static Ring *rings[MAX_THREADS];
static _Thread_local Ring *ring;

#define site(address) ((uint64_t)(address))
#define label(text) ((uint64_t)(text))
#define put_transfer(region, src, dest, bytes) put(ENTER, bytes)

static inline void put(Event event, uint64_t value) {
  if (!ring) ring = rings[threads++] = calloc(1, sizeof *ring);
  uint64_t *slot = ring->slots[ring->count++ % SLOTS];
  slot[0] = __rdtsc() << 8 | event;
  slot[1] = value;
}

__attribute__((destructor)) static void finish(void) {
  uint64_t events = 0;
  for (unsigned i = 0; i < threads; i++) events += rings[i]->count;
  FILE *file = events ? fopen("events", "w") : NULL;
  if (file) fprintf(file, "%lu\n", events), fclose(file);
}

#elif defined OTF2

#include <otf2/otf2.h>
#include <otf2/OTF2_Pthread_Locks.h>

enum { PLACES = 1 << 12, DEPTH = 256 };
typedef struct {
  OTF2_EvtWriter *writer;
  OTF2_AttributeList *attributes;
  uint32_t open[DEPTH], depth;
} Thread;
static OTF2_Archive *archive;
static OTF2_EvtWriter *writers[MAX_THREADS];
static _Thread_local Thread thread;

// A region's number is its place in one of these tables, as in any tool that writes OTF2.
static _Atomic(const void *) sites[PLACES];
static _Atomic(char *) labels[PLACES];

static uint32_t site(const void *address) {
  uint32_t place = (uintptr_t)address * 0x9e3779b97f4a7c15 >> 52;
  for (; address && sites[place] != address; place = (place + 1) % PLACES)
    if (!sites[place]) return sites[place] = address, place;
  return place;
}

static uint32_t label(const char *text) {
  size_t length = strlen(text), at = 0;
  uint64_t hash = length, word;
  for (; at + 8 <= length; at += 8) memcpy(&word, text + at, 8), hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  for (; at < length; at++) hash = (hash ^ (uint8_t)text[at]) * 0x9e3779b97f4a7c15;
  for (uint32_t place = hash >> 52;; place = (place + 1) % PLACES) {
    if (!labels[place]) labels[place] = strdup(text);
    if (!strcmp(labels[place], text)) return PLACES + place;
  }
}

static OTF2_FlushType always_flush(void *data, OTF2_FileType type, OTF2_LocationRef at, void *caller, bool last) {
  return OTF2_FLUSH;
}

static void open_archive(void) {
  static const OTF2_FlushCallbacks flush = {always_flush, NULL};
  archive = OTF2_Archive_Open("otf2", "run", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_EVENTS_DEFAULT,
                              OTF2_CHUNK_SIZE_DEFINITIONS_DEFAULT, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
  OTF2_Archive_SetFlushCallbacks(archive, &flush, NULL);
  OTF2_Archive_SetSerialCollectiveCallbacks(archive);
  OTF2_Pthread_Archive_SetLockingCallbacks(archive, NULL);
  OTF2_Archive_OpenEvtFiles(archive);
}

static inline Thread *this_thread(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!thread.writer) {
    pthread_once(&once, open_archive);
    unsigned number = threads++;
    thread.writer = writers[number] = OTF2_Archive_GetEvtWriter(archive, number);
    thread.attributes = OTF2_AttributeList_New();
  }
  return &thread;
}

static bool closed;

static inline void put(Event event, uint64_t value) {
  if (closed) return;
  Thread *t = this_thread();
  uint64_t now = __rdtsc();
  switch (event) {
    case ENTER: OTF2_EvtWriter_Enter(t->writer, NULL, now, t->open[t->depth++ % DEPTH] = value); break;
    case LEAVE: OTF2_EvtWriter_Leave(t->writer, NULL, now, t->open[--t->depth % DEPTH]); break;
    case FORK: OTF2_EvtWriter_ThreadFork(t->writer, NULL, now, OTF2_PARADIGM_OPENMP, value); break;
    case JOIN: OTF2_EvtWriter_ThreadJoin(t->writer, NULL, now, OTF2_PARADIGM_OPENMP); break;
    case CREATE: OTF2_EvtWriter_ThreadTaskCreate(t->writer, NULL, now, 0, 0, value); break;
    case SWITCH: OTF2_EvtWriter_ThreadTaskSwitch(t->writer, NULL, now, 0, 0, value); break;
    case COMPLETE: OTF2_EvtWriter_ThreadTaskComplete(t->writer, NULL, now, 0, 0, value); break;
  }
}

static void put_transfer(uint32_t region, void *src, void *dest, uint64_t bytes) {
  Thread *t = this_thread();
  OTF2_AttributeList_AddUint64(t->attributes, 0, (uintptr_t)src);
  OTF2_AttributeList_AddUint64(t->attributes, 1, (uintptr_t)dest);
  OTF2_AttributeList_AddUint64(t->attributes, 2, bytes);
  OTF2_EvtWriter_Enter(t->writer, t->attributes, __rdtsc(), t->open[t->depth++ % DEPTH] = region);
}

// Just enough definitions for otf2-print to read the events.
__attribute__((destructor)) static void finish(void) {
  if (!archive) return;
  closed = true;
  OTF2_GlobalDefWriter *defs = OTF2_Archive_GetGlobalDefWriter(archive);
  OTF2_GlobalDefWriter_WriteClockProperties(defs, 1000000000, 0, __rdtsc(), OTF2_UNDEFINED_TIMESTAMP);
  OTF2_GlobalDefWriter_WriteString(defs, 0, "");
  OTF2_GlobalDefWriter_WriteSystemTreeNode(defs, 0, 0, 0, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
  OTF2_GlobalDefWriter_WriteLocationGroup(defs, 0, 0, OTF2_LOCATION_GROUP_TYPE_PROCESS, 0, OTF2_UNDEFINED_LOCATION_GROUP);
  for (unsigned i = 0; i < threads; i++) {
    uint64_t events;
    OTF2_EvtWriter_GetNumberOfEvents(writers[i], &events);
    OTF2_GlobalDefWriter_WriteLocation(defs, i, 0, OTF2_LOCATION_TYPE_CPU_THREAD, events, 0);
    OTF2_Archive_CloseEvtWriter(archive, writers[i]);
  }
  OTF2_Archive_CloseEvtFiles(archive);
  OTF2_Archive_OpenDefFiles(archive);
  for (unsigned i = 0; i < threads; i++) OTF2_Archive_CloseDefWriter(archive, OTF2_Archive_GetDefWriter(archive, i));
  OTF2_Archive_CloseDefFiles(archive);
  OTF2_Archive_Close(archive);
}

#endif

typedef ompt_data_t *Data;
typedef ompt_scope_endpoint_t End;
typedef const void *Code;

static inline void scope(End end, Code code) {
  if (end == ompt_scope_begin) put(ENTER, site(code));
  else put(LEAVE, 0);
}

static void parallel_begin(Data task, Code frame, Data parallel, unsigned size, int flags, Code code) { put(FORK, size); }
static void parallel_end(void) { put(JOIN, 0); }
static void implicit_task(End end) { scope(end, NULL); }
static void work(int kind, End end, Data parallel, Data task, uint64_t count, Code code) { scope(end, code); }
static void masked(End end, Data parallel, Data task, Code code) { scope(end, code); }
static void sync_region(int kind, End end, Data parallel, Data task, Code code) { scope(end, code); }
// A barrier's wait is the same stretch as its region, and no tool here writes it twice.
static void sync_region_wait(void) {}
static void task_create(Data parent, Code frame, Data task, int flags) { put(CREATE, task->value = new_task()); }
static void task_schedule(Data prior, int status, Data next) {
  if (status == ompt_task_complete) put(COMPLETE, prior->value);
  else put(SWITCH, next ? next->value : 0);
}
static void mutex_acquire(int kind, unsigned hint, unsigned how, uint64_t lock, Code code) { put(ENTER, site(code)); }
static void mutex_acquired(void) { put(LEAVE, 0); }
static void mutex_released(int kind, uint64_t lock) { put(SWITCH, 0); }
static void target(int kind, End end, int device, Data task, Data target_task, Data data, Code code) { scope(end, code); }
static void submit(End end) { scope(end, NULL); }
static void data_op(End end, Data task, Data data, Data id, int op, void *src, int from, void *dest, int to, size_t bytes, Code code) {
  if (end == ompt_scope_begin) put_transfer(site(code), src, dest, bytes);
  else put(LEAVE, 0);
}

static int initialize(ompt_function_lookup_t lookup, int device, Data data) {
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
#define SET(event, callback) set(ompt_callback_##event, (ompt_callback_t)callback)
  SET(parallel_begin, parallel_begin), SET(parallel_end, parallel_end), SET(implicit_task, implicit_task);
  SET(work, work), SET(masked, masked), SET(reduction, sync_region);
  SET(sync_region, sync_region), SET(sync_region_wait, sync_region_wait);
  SET(task_create, task_create), SET(task_schedule, task_schedule);
  SET(mutex_acquire, mutex_acquire), SET(mutex_acquired, mutex_acquired), SET(mutex_released, mutex_released);
  SET(target_emi, target), SET(target_submit_emi, submit), SET(target_data_op_emi, data_op);
  return 1;
}

static void finalize(Data data) {}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
  return &tool;
}

void kokkosp_request_tool_settings(uint32_t count, bool *fences) { *fences = false; }
void kokkosp_begin_parallel_for(const char *name) { put(ENTER, label(name)); }
void kokkosp_begin_parallel_reduce(const char *name) { put(ENTER, label(name)); }
void kokkosp_push_profile_region(const char *name) { put(ENTER, label(name)); }
void kokkosp_end_parallel_for(void) { put(LEAVE, 0); }
void kokkosp_end_parallel_reduce(void) { put(LEAVE, 0); }
void kokkosp_pop_profile_region(void) { put(LEAVE, 0); }
