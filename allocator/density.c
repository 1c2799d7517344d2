#include "allocator/density.h"

#define SAMPLE_BYTES MIB
/* What one good sample earns at least. It bounds the waste when a program turns from dense to sparse. */
#define GRANT_BYTES (64 * MIB)

void density_watch(struct density *density, void *start, size_t size_bytes) {
    density->watched = start;
    density->watched_bytes = size_bytes;
}

void density_judge(struct density *density, struct os *os) {
    size_t watched_bytes = density->watched_bytes, sample_bytes = min_size(watched_bytes, SAMPLE_BYTES);
    if (!watched_bytes)
        return;
    density->watched_bytes = 0;
    /* The middle, because a buffer that is too large for its use is still touched at the start. */
    char *sample = density->watched + round_down((watched_bytes - sample_bytes) / 2, os->page_bytes);
    density->resident_bytes += os->resident_bytes(os, sample, sample_bytes);
    density->sampled_bytes += sample_bytes;
    if (density->sampled_bytes < SAMPLE_BYTES)
        return;
    bool is_dense = density->resident_bytes >= density->sampled_bytes / 3;
    density->credit_bytes = is_dense ? max_size(GRANT_BYTES, 4 * watched_bytes) : 0;
    density->sampled_bytes = density->resident_bytes = 0;
}

bool density_spend(struct density *density, struct os *os, size_t size_bytes) {
    density_judge(density, os);
    if (density->credit_bytes < size_bytes)
        return false;
    density->credit_bytes -= size_bytes;
    return true;
}
