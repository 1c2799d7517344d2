/* A target for testing the runners. With TOY_BUG set, three pushes and then a pop are a finding. */
#include <stdlib.h>

#include "fuzz/harness/input.h"
#include "fuzz/harness/report.h"
#include "fuzz/harness/target.h"
#include "fuzz/runner/toy/toy.h"

static void push(void *state, const struct fuzz_op *op) {
    int *depth = state;
    FUZZ_TRACE("push(%u)", op->slot);
    if (*depth < TOY_CAPACITY) {
        ++*depth;
    }
    FUZZ_CHECK(*depth <= 4, "too-deep", "the depth is %d", *depth);
}

static void pop(void *state, const struct fuzz_op *op) {
    (void)op;
    int *depth = state;
    FUZZ_TRACE("pop()");
    FUZZ_CHECK(*depth != 3 || getenv("TOY_BUG") == NULL, "toy-bug", "the stack is at %p", state);
    if (*depth > 0) {
        --*depth;
    }
    FUZZ_CHECK(*depth >= 0, "too-shallow", "the depth is %d", *depth);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    static const struct fuzz_operation operations[] = {{"push", 128, push}, {"pop", 128, pop}, {0}};
    struct fuzz_input input = fuzz_open(data, size_bytes);
    int depth = 0;
    for (struct fuzz_op op; fuzz_next(&input, &op);) {
        fuzz_dispatch(operations, 0, &depth, &op);
    }
    return 0;
}
