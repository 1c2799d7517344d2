#include "fuzz/harness/input.h"

#include <string.h>

#include "fuzz/harness/report.h"

_Static_assert(sizeof(struct fuzz_op) == FUZZ_RECORD_BYTES, "an operation is one record");

struct fuzz_input fuzz_open(const uint8_t *data, size_t size_bytes) {
    struct fuzz_input input = {0};
    if (size_bytes >= FUZZ_RECORD_BYTES) {
        memcpy(input.setup, data, FUZZ_RECORD_BYTES);
        input.next = data + FUZZ_RECORD_BYTES;
        input.ops_left = size_bytes / FUZZ_RECORD_BYTES - 1;
    } else if (size_bytes > 0) {
        memcpy(input.setup, data, size_bytes);
    }
    return input;
}

bool fuzz_next(struct fuzz_input *input, struct fuzz_op *op) {
    if (input->ops_left == 0) {
        return false;
    }
    memcpy(op, input->next, FUZZ_RECORD_BYTES);
    input->next += FUZZ_RECORD_BYTES;
    input->ops_left--;
    return true;
}

/* Wraps around when the step is downward. */
static size_t nudge(const struct fuzz_op *op) {
    static const int steps[16] = {0, 0, 0, 0, 0, 0, 1, 1, -1, -1, 8, -8, 16, -16, 4096, -4096};
    return (size_t)steps[op->nudge % 16];
}

static size_t power_of_two(const struct fuzz_op *op, size_t max) {
    unsigned bit_count = 64 - (unsigned)__builtin_clzll(max | 1);
    return (size_t)1 << (op->scale % bit_count);
}

static size_t boundary(const struct fuzz_op *op, size_t max) {
    size_t power = power_of_two(op, max);
    switch (op->shape % 8) {
    case 0:
        return op->multiple;
    case 1:
        return (size_t)(op->multiple % 16) * 16;
    case 2:
        return (size_t)op->multiple * 16;
    case 3:
        return (size_t)(op->multiple % 64) * 4096;
    case 4:
        return power;
    case 5:
    case 6:
        return power + power * (op->multiple % 8) / 8;
    default:
        return power + (power * op->multiple + op->nudge) / 256;
    }
}

size_t fuzz_size(const struct fuzz_op *op, size_t max) {
    size_t base = boundary(op, max);
    size_t size = base + nudge(op);
    if (size > PTRDIFF_MAX) {
        size = base;
    }
    return size <= max ? size : size % (max + 1);
}

size_t fuzz_impossible_size(const struct fuzz_op *op) {
    size_t distance = fuzz_size(op, (size_t)1 << 31);
    switch (op->count % 4) {
    case 0:
        return SIZE_MAX - distance;
    case 1:
        return (size_t)PTRDIFF_MAX + 1 + distance;
    case 2:
        return (size_t)PTRDIFF_MAX - distance;
    default:
        return ((size_t)1 << 62) + distance;
    }
}

size_t fuzz_count(const struct fuzz_op *op) {
    static const uint8_t steps[8] = {1, 1, 1, 1, 2, 4, 8, 32};
    return (size_t)(op->count % 32 + 1) * steps[op->count / 32];
}

bool fuzz_dispatch(const struct fuzz_operation *table, unsigned first_code, void *state,
                   const struct fuzz_op *op) {
    for (const struct fuzz_operation *row = table; row->run != NULL; row++) {
        if (op->code >= first_code && op->code < first_code + row->code_count) {
            fuzz_begin(row->name);
            row->run(state, op);
            return true;
        }
        first_code += row->code_count;
    }
    return false;
}
