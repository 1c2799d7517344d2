/* Input format 1: any string of bytes is a list of operations.
 *
 * An input is a row of 8-byte records. The first sets the target up and each later one is an
 * operation; a short last record is ignored. No record's meaning depends on another's bytes, so a
 * mutation changes only the operations that it touches.
 *
 * Stored corpora and findings depend on these rules, which docs/fuzzing.md sets out and
 * input_test.c pins. Give meaning to spare codes; never change the meaning of one that has it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FUZZ_RECORD_BYTES = 8 };

struct fuzz_op {
    uint8_t code;    /* which operation; see fuzz_dispatch() */
    uint8_t slot;    /* which block or object it acts on */
    uint8_t count;   /* see fuzz_count() */
    uint8_t variant; /* the operation's own: an alignment, a stride, a choice of call */
    uint8_t shape;   /* this and the rest: see fuzz_size() */
    uint8_t scale;
    uint8_t multiple;
    uint8_t nudge;
};

struct fuzz_input {
    uint8_t setup[FUZZ_RECORD_BYTES]; /* zero where the input is shorter */
    const uint8_t *next;
    size_t ops_left;
};

struct fuzz_input fuzz_open(const uint8_t *data, size_t size_bytes);

/* False at the end of the input. */
bool fuzz_next(struct fuzz_input *input, struct fuzz_op *op);

/* A number in [0, max], most often on or beside a multiple of 16, a multiple of 4096 or an eighth
 * of a power of two. Any allocator's class, page and order boundaries lie among those. */
size_t fuzz_size(const struct fuzz_op *op, size_t max);

/* A size that no machine can supply: near 2^62, PTRDIFF_MAX or SIZE_MAX. */
size_t fuzz_impossible_size(const struct fuzz_op *op);

/* A number of repeats in [1, 1024], small more often than large. */
size_t fuzz_count(const struct fuzz_op *op);

/* One row of a target's table of operations. Rows own consecutive codes, so `code_count` is also
 * how often, in 256, a random record picks the row. A table ends with a zeroed row. Codes past it
 * are spare, and do nothing until a row is added at the end. */
struct fuzz_operation {
    const char *name;
    unsigned code_count;
    void (*run)(void *state, const struct fuzz_op *op);
};

/* Runs the row that owns op->code, counting from `first_code`. False if none does. */
bool fuzz_dispatch(const struct fuzz_operation *table, unsigned first_code, void *state,
                   const struct fuzz_op *op);
