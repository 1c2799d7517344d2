/* The heap target's operations, overlapping: the input says at which atomic step each thread is paused.
 *
 * A paused operation goes on when a record resumes it, or when its thread is needed again. Then all threads
 * that are under way are interleaved in an order that the setup record picks.
 */
#include "fuzz/harness/report.h"
#include "fuzz/harness/subject_ops.h"
#include "fuzz/harness/target.h"

/* From the high four bits of `nudge`. */
static size_t steps_before_pause(const struct fuzz_op *op) {
    static const size_t step_counts[16] = {ALL_STEPS, ALL_STEPS, ALL_STEPS, ALL_STEPS, 0,  1,  2,  3,
                                           4,         6,         9,         14,        24, 40, 80, 250};
    return step_counts[op->nudge / 16];
}

static void run_resume(void *unused, const struct fuzz_op *op) {
    (void)unused;
    threads_run(op->variant % 4 ? subject_thread_for(op) : SPAWNED_THREAD, fuzz_count(op));
}

static void run_stall(void *unused, const struct fuzz_op *op) {
    (void)unused;
    FUZZ_TRACE("the next %zu purges stall", fuzz_count(op));
    threads_stall_in_purges(fuzz_count(op));
}

/* Code 239 is spare. */
static const struct fuzz_operation operations[] = {{"resume", 8, run_resume}, {"stall", 3, run_stall}, {0}};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct fuzz_input input = fuzz_open(data, size_bytes);
    if (!subject_open(input.setup, true))
        return 0;
    for (struct fuzz_op op; fuzz_next(&input, &op);)
        if (!fuzz_dispatch(operations, SUBJECT_CODE_END, NULL, &op))
            subject_step(&op, steps_before_pause(&op));
    subject_close();
    return 0;
}
