/* A whole instance against the shadow model. Its threads take turns, a whole operation at a time. */
#include "fuzz/harness/subject_ops.h"
#include "fuzz/harness/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct fuzz_input input = fuzz_open(data, size_bytes);
    if (!subject_open(input.setup, false))
        return 0;
    for (struct fuzz_op op; fuzz_next(&input, &op);)
        subject_step(&op, ALL_STEPS);
    subject_close();
    return 0;
}
