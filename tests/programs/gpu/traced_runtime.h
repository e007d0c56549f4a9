// What a compiler would call in the stand-in runtime of traced_runtime.cpp.
#pragma once
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum Fault { SOUND, STALE, BACKWARDS };

// Loads the tool and initializes two devices. Without `emi`, only the callbacks of OpenMP 5.0 exist.
void runtime_start(int emi);
void runtime_finalize(void);
// From now on, a flush never returns.
void runtime_hang(void);
// omp_control_tool.
void runtime_control(int command);
// A target construct whose kernel takes this long. Its record has the `fault`.
void runtime_kernel(int device, int micros, enum Fault fault);
// `op` is an ompt_target_data_op_t.
void runtime_data(int device, int op, size_t bytes, int micros);

#ifdef __cplusplus
}
#endif
