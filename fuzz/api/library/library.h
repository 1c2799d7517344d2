/* What the parts of the `library` and `debugged` targets share. */
#pragma once

#include "fuzz/api/heap_ops.h"
#include "fuzz/api/pools/shadow.h"

enum { PROCESS_FIRST_CODE = 240 };

/* The heap of heap_ops.h. The pools have another, shadow.heap. Either may be the process's. */
extern bh_heap *model_heap;

/* Options, statistics, profiles, forks and wrong arguments. */
extern const struct fuzz_operation process_operations[];

/* Makes one call with a wrong argument, which must fail with the right error. */
void run_wrong_call(void *unused, const struct fuzz_op *op);
