/* An instance on the fake os, for the layers from the supply up. One real thread plays every part. */
#pragma once

#include "allocator/request.h"
#include "fuzz/fake_os.h"
#include "tests/layer_test.h"

#define SECOND_NS (1000 * MILLISECOND_NS)

extern struct fake_os fake;
extern struct instance instance;

/* Each of these starts afresh: the os alone, or an instance too, with 4 KiB pages and full-sized arenas. */
void reset_os(size_t page_bytes);
void reset_instance(void);

/* A new thread, with an id of its own. */
struct caller attach(void);

/* As malloc and free do it: the fast path, and then the slow one. */
void *try_allocate(const struct caller *caller, size_t size_bytes);
void *allocate(const struct caller *caller, size_t size_bytes);
void release(const struct caller *caller, void *block);

/* Blocks that hold their own list. */
struct chain {
    struct chain *next;
};

struct chain *allocate_chain(const struct caller *caller, size_t size_bytes, size_t total_bytes);
/* Allocates until that fails, and gives the bytes that it got. */
size_t exhaust(const struct caller *caller, struct chain **chain, size_t size_bytes);
void release_chain(const struct caller *caller, struct chain *chain);

/* The same for runs, straight from the heap. */
void *take_run(size_t size_bytes);
void give_run(void *run);

size_t footprint_bytes(void);
size_t cached_block_count(void);
size_t out_block_count(void);
/* Moves the clock on, and gives the new time. */
uint64_t pass_time(uint64_t duration_ns);
/* The same, ticking as it goes. Gives what the last tick said. */
bool tick_for(uint64_t duration_ns);

bool is_filled(const void *block, size_t size_bytes, int byte);
/* Whether `body` dies with a line that holds `text`. The instance is then unusable. */
bool dies_with(void (*body)(void *), void *argument, const char *text);
