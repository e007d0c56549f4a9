/* otrace.h: add your own ranges, marks and counters to an otrace recording.
 *
 * Include it from C or C++. It needs no link flag, and when the program is not being recorded each
 * call is one test of a pointer. Every function may be called from any thread, but not from a signal
 * handler. Names are copied, and cut at 4,096 bytes.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef OTRACE_H
#define OTRACE_H

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Opens a span on this thread. Ranges nest. */
static __inline__ void otrace_range_begin(const char *name);

/* Closes this thread's innermost range. */
static __inline__ void otrace_range_end(void);

/* Marks this moment on this thread. */
static __inline__ void otrace_mark(const char *name);

/* Sets the process's counter of this name. */
static __inline__ void otrace_counter(const char *name, double value);

/* Pauses recording on every thread, until otrace_resume. Pauses do not nest. */
static __inline__ void otrace_pause(void);

/* Resumes recording, after otrace_pause or `otrace record --paused`. */
static __inline__ void otrace_resume(void);

/* The rest is not part of the interface. */

struct otrace_api_ {
  void (*range_begin)(const char *);
  void (*range_end)(void);
  void (*mark)(const char *);
  void (*counter)(const char *, double);
  void (*pause)(void);
  void (*resume)(void);
};

/* Weak, since before glibc 2.34 these are in libdl, which OpenMP and Kokkos bring with them. */
static void *otrace_dlopen_(const char *, int) __attribute__((weakref("dlopen")));
static void *otrace_dlsym_(void *, const char *) __attribute__((weakref("dlsym")));

static __inline__ const struct otrace_api_ *otrace_find_(void) {
  static const struct otrace_api_ absent = {0, 0, 0, 0, 0, 0};
  static const struct otrace_api_ *known;
  const struct otrace_api_ *api = __atomic_load_n(&known, __ATOMIC_ACQUIRE);
  if (__builtin_expect(!api, 0)) {
    int saved = errno;
    /* A set-user-id program must not load what its caller names. */
    const char *path = getauxval(AT_SECURE) ? 0 : getenv("OTRACE_LIBRARY");
    void *(*load)(const char *, int) = otrace_dlopen_;
    void *library = path && *path && load ? load(path, 2 /* RTLD_NOW */) : 0;
    if (library) api = (const struct otrace_api_ *)otrace_dlsym_(library, "otrace_api_1");
    if (!api) api = &absent;
    __atomic_store_n(&known, api, __ATOMIC_RELEASE);
    errno = saved;
  }
  return api->range_begin ? api : 0;
}

static __inline__ void otrace_range_begin(const char *name) {
  const struct otrace_api_ *api = otrace_find_();
  if (api) api->range_begin(name);
}

static __inline__ void otrace_range_end(void) {
  const struct otrace_api_ *api = otrace_find_();
  if (api) api->range_end();
}

static __inline__ void otrace_mark(const char *name) {
  const struct otrace_api_ *api = otrace_find_();
  if (api) api->mark(name);
}

static __inline__ void otrace_counter(const char *name, double value) {
  const struct otrace_api_ *api = otrace_find_();
  if (api) api->counter(name, value);
}

static __inline__ void otrace_pause(void) {
  const struct otrace_api_ *api = otrace_find_();
  if (api) api->pause();
}

static __inline__ void otrace_resume(void) {
  const struct otrace_api_ *api = otrace_find_();
  if (api) api->resume();
}

#ifdef __cplusplus
}
#endif

#endif
