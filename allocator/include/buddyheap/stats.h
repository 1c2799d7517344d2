/* Statistics and heap profiles. buddyheap.h includes this; docs/operating.md explains the figures. */
#ifndef BUDDYHEAP_STATS_H
#define BUDDYHEAP_STATS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct bh_heap;

enum { BH_STATS_NAME_BYTES = 64, BH_STATS_MAX_CLASSES = 160, BH_STATS_MAX_ORDERS = 32 };

enum bh_tier {
    BH_TIER_SLAB, /* Equal slots on a page. */
    BH_TIER_FIT,  /* Mixed sizes on shared pages. */
    BH_TIER_RUN   /* Whole pages. */
};

struct bh_class_stats {
    size_t size_bytes, live_count, cached_count;
    size_t slab_bytes; /* The pages that are cut into this size; 0 in the other tiers. */
    enum bh_tier tier;
};

struct bh_stats {
    char name[BH_STATS_NAME_BYTES]; /* "process" for the process's heap. */
    uint64_t number;                /* 0 for the process's heap. Others count from 1 and are never reused. */

    /* footprint = live + cached + holes + dirty + metadata, exactly. */
    size_t footprint_bytes;
    size_t live_bytes;   /* The usable size of the program's blocks. Pages never touched are not resident. */
    size_t cached_bytes; /* Free blocks in the threads' caches. */
    size_t hole_bytes;   /* Free room on the pages of the slab and fit tiers. */
    size_t dirty_bytes;  /* Free pages that have not been given back yet. */
    size_t metadata_bytes; /* The allocator's own tables. */

    size_t peak_bytes;    /* The highest footprint so far. */
    size_t limit_bytes;   /* SIZE_MAX for none. */
    size_t mapped_bytes;  /* Address space, resident or not. */
    size_t purged_bytes;  /* Given back so far from pages that stayed mapped. */
    size_t failure_count; /* Requests that have failed so far. */
    size_t thread_count;  /* Threads that have a cache. */

    /* The kernel's figures for the whole process. Given only with the process's heap, and 0 without /proc. */
    size_t rss_bytes, anonymous_rss_bytes;

    /* Live blocks that are in no class: longer runs of pages, and blocks with a mapping of their own. */
    size_t run_count, run_bytes, huge_count, huge_bytes;

    size_t class_count, order_count;
    struct bh_class_stats classes[BH_STATS_MAX_CLASSES];
    size_t free_block_counts[BH_STATS_MAX_ORDERS]; /* [k] counts free blocks of 4096 << k bytes. */

    size_t reserved[8];
};

enum bh_stats_format { BH_STATS_TEXT, BH_STATS_JSON, BH_STATS_PROMETHEUS };

/* None of these calls allocates. Any thread may make them, but not a signal handler or a walk's visitor. */
#pragma GCC visibility push(default)

/* Reads one heap, or with NULL the process's. Exact while no other thread is using it. */
void bh_stats_read(struct bh_heap *heap, struct bh_stats *stats);

/* Reads the process's heap and then the others, up to `capacity` in all. Returns how many there are. */
size_t bh_stats_read_all(struct bh_stats *stats, size_t capacity);

/* Formats `count` heaps as one document. As snprintf does, it returns the whole length and stores at most
 * `size_bytes`, NUL included. For an unknown format it returns 0, with errno EINVAL. */
size_t bh_stats_format(char *buffer, size_t size_bytes, const struct bh_stats *stats, size_t count,
                       enum bh_stats_format format);

/* The same, to a file descriptor. Returns 0, or -1 with errno set. */
int bh_stats_write(int fd, const struct bh_stats *stats, size_t count, enum bh_stats_format format);

enum bh_profile_time {
    BH_PROFILE_NOW, /* Live blocks, and all that were ever allocated. */
    BH_PROFILE_PEAK /* The blocks that were live at the highest point. */
};

/* Writes a profile for pprof. bh_configure("profile=on") starts the profiler. Returns 0, or -1 with errno
 * set: ENODATA if it has never been on. */
int bh_profile_write(int fd, enum bh_profile_time time);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
#endif
