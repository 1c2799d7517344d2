/* Fills blocks with a pattern and checks it later.
 *
 * A small block is filled whole. A big one is sampled at its head, its tail and the start of up to
 * 16 pages between, so the cost of a block does not grow with its size. No pattern byte is zero.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct contents {
    unsigned char *start; /* where the block was when it was filled */
    size_t size_bytes;
    unsigned seed;
    /* Optional: told of every write, for whoever tracks which pages are resident. */
    void (*on_write)(void *context, void *start, size_t size_bytes);
    void *context;
};

/* Gives how many pages it sampled between the head and the tail. */
size_t contents_fill(const struct contents *contents);

/* Checks the first `kept_bytes` of a filled block that now lies at `start`. Reports the finding
 * "contents-changed". */
void contents_check(const struct contents *contents, const unsigned char *start, size_t kept_bytes);

/* Call before a block is cut down to `kept_bytes`: it makes that prefix's last bytes checkable. */
void contents_fill_cut(const struct contents *contents, size_t kept_bytes);
void contents_check_cut(const struct contents *contents, const unsigned char *start, size_t kept_bytes);

/* Reports the finding "not-zeroed". Skips the pages that are not resident, which nobody has written to. */
void contents_check_zero(const unsigned char *start, size_t size_bytes);
