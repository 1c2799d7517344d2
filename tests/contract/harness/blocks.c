#include "tests/contract/harness/blocks.h"

#include <string.h>

void *allocate(struct shape shape) {
    void *block = shape.alignment_bytes ? aligned_alloc(shape.alignment_bytes, shape.size_bytes)
                                        : malloc(shape.size_bytes);
    REQUIRE(block);
    return block;
}

void *allocate_bytes(size_t size_bytes) {
    return allocate((struct shape){.size_bytes = size_bytes});
}

bool is_aligned(const void *block, size_t alignment_bytes) {
    return block && (uintptr_t)opaque(block) % alignment_bytes == 0;
}

/* A prime, so that a copy that is displaced by whole pages does not match. */
enum { PATTERN_BYTES = 251 };

static unsigned char pattern_byte(size_t offset, size_t seed) {
    return (unsigned char)((offset + seed) % PATTERN_BYTES + 1);
}

void fill(void *block, size_t size_bytes, size_t seed) {
    unsigned char *bytes = block;
    size_t done = 0;
    for (; done < size_bytes && done < PATTERN_BYTES; done++)
        bytes[done] = pattern_byte(done, seed);
    for (; done < size_bytes; done *= 2)
        memcpy(bytes + done, bytes, done < size_bytes - done ? done : size_bytes - done);
}

static bool repeats(const unsigned char *bytes, size_t size_bytes, size_t period_bytes) {
    return size_bytes <= period_bytes || memcmp(bytes, bytes + period_bytes, size_bytes - period_bytes) == 0;
}

bool holds_fill(const void *block, size_t size_bytes, size_t seed) {
    const unsigned char *bytes = block;
    for (size_t i = 0; i < size_bytes && i < PATTERN_BYTES; i++) {
        if (bytes[i] != pattern_byte(i, seed))
            return false;
    }
    return repeats(bytes, size_bytes, PATTERN_BYTES);
}

bool is_zero(const void *block, size_t size_bytes) {
    return size_bytes == 0 || (*(const char *)block == 0 && repeats(block, size_bytes, 1));
}

void touch(void *block, size_t size_bytes) {
    volatile char *bytes = block;
    for (size_t offset = 0; offset < size_bytes; offset += 4 * KIB)
        bytes[offset] = 1;
    bytes[size_bytes - 1] = 1;
}

struct chain *allocate_chain(size_t size_bytes, size_t total_bytes) {
    struct chain *chain = NULL;
    for (size_t got_bytes = 0; got_bytes < total_bytes; got_bytes += size_bytes) {
        struct chain *block = allocate_bytes(size_bytes);
        touch(block, size_bytes);
        block->next = chain;
        chain = block;
    }
    return chain;
}

size_t exhaust(struct chain **chain, size_t size_bytes) {
    for (size_t got_bytes = 0;; got_bytes += size_bytes) {
        REQUIRE_BELOW(got_bytes, GIB); /* No limit is in force: spare the machine. */
        errno = 0;
        struct chain *block = malloc(size_bytes);
        if (!block) {
            REQUIRE(errno == ENOMEM);
            return got_bytes;
        }
        block->next = *chain;
        *chain = block;
    }
}

size_t capacity_bytes(size_t size_bytes) {
    struct chain *chain = NULL;
    size_t got_bytes = exhaust(&chain, size_bytes);
    free_chain(chain);
    return got_bytes;
}

void thin_chain(struct chain *chain, size_t stride) {
    for (; chain; chain = chain->next) {
        for (size_t i = 1; i < stride && chain->next; i++) {
            struct chain *dropped = chain->next;
            chain->next = dropped->next;
            free(dropped);
        }
    }
}

void free_chain(struct chain *chain) {
    while (chain) {
        struct chain *next = chain->next;
        free(chain);
        chain = next;
    }
}

void churn(unsigned seed, size_t step_count) {
    enum { SLOT_COUNT = 64 };
    void *blocks[SLOT_COUNT] = {NULL};
    size_t sizes[SLOT_COUNT] = {0};
    for (size_t step = 0; step < step_count; step++) {
        size_t slot = (size_t)rand_r(&seed) % SLOT_COUNT;
        size_t bound_bytes = (size_t)16 << (rand_r(&seed) % 15);
        size_t size_bytes = 1 + (size_t)rand_r(&seed) % bound_bytes;
        REQUIRE(holds_fill(blocks[slot], sizes[slot], slot));
        int choice = rand_r(&seed) % 8;
        if (choice < 2) {
            blocks[slot] = realloc(blocks[slot], size_bytes);
            REQUIRE(blocks[slot]);
            REQUIRE(holds_fill(blocks[slot], size_bytes < sizes[slot] ? size_bytes : sizes[slot], slot));
        } else if (choice == 2) {
            free(blocks[slot]);
            blocks[slot] = calloc(1, size_bytes);
            REQUIRE(blocks[slot] && is_zero(blocks[slot], size_bytes));
        } else {
            free(blocks[slot]);
            blocks[slot] = allocate((struct shape){size_bytes, choice == 3 ? bound_bytes : 0});
        }
        fill(blocks[slot], size_bytes, slot);
        sizes[slot] = size_bytes;
    }
    for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
        REQUIRE(holds_fill(blocks[slot], sizes[slot], slot));
        free(blocks[slot]);
    }
}

void exercise_heap(void) {
    churn(1, 500);
    void *block = allocate_bytes(40);
    fill(block, 40, 0);
    for (size_t size_bytes = 80; size_bytes <= 40 * MIB; size_bytes *= 2) {
        block = realloc(block, size_bytes);
        REQUIRE(block && holds_fill(block, 40, 0));
        ((char *)block)[size_bytes - 1] = 1;
    }
    free(block);
}
