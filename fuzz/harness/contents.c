#include "fuzz/harness/contents.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/harness/report.h"

enum {
    EDGE_BYTES = 256,
    SAMPLE_BYTES = 16,
    MAX_SAMPLES = 16,
    PAGE_BYTES = 4096,
    LARGEST_PAGE_BYTES = 64 * 1024,
    /* A prime, so that data moved by a whole number of words or pages never matches. */
    PERIOD_BYTES = 4093,
};

static unsigned char pattern[PERIOD_BYTES + EDGE_BYTES];

__attribute__((constructor)) static void make_pattern(void) {
    uint32_t state = 1;
    for (size_t i = 0; i < PERIOD_BYTES; i++) {
        state = state * 1664525 + 1013904223;
        pattern[i] = (unsigned char)(1 + (state >> 16) % 255);
    }
    memcpy(pattern + PERIOD_BYTES, pattern, EDGE_BYTES);
}

struct window {
    size_t offset;
    size_t size_bytes;
};

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static struct window tail_of(size_t size_bytes) {
    size_t length = smaller(size_bytes, EDGE_BYTES);
    return (struct window){size_bytes - length, length};
}

static size_t list_windows(const struct contents *contents, struct window *windows) {
    size_t size_bytes = contents->size_bytes;
    size_t count = 0;
    windows[count++] = tail_of(size_bytes);
    if (size_bytes <= EDGE_BYTES) {
        return count;
    }
    windows[count++] = (struct window){0, EDGE_BYTES};
    size_t stride = PAGE_BYTES;
    while (size_bytes / stride >= MAX_SAMPLES) {
        stride *= 2;
    }
    size_t offset = stride - (uintptr_t)contents->start % stride;
    for (; offset + SAMPLE_BYTES <= size_bytes; offset += stride) {
        windows[count++] = (struct window){offset, SAMPLE_BYTES};
    }
    return count;
}

static const unsigned char *pattern_at(const struct contents *contents, size_t offset) {
    return pattern + (contents->seed + offset) % PERIOD_BYTES;
}

static void fill_window(const struct contents *contents, struct window window) {
    unsigned char *start = contents->start + window.offset;
    if (window.size_bytes > 0 && contents->on_write != NULL) {
        contents->on_write(contents->context, start, window.size_bytes);
    }
    memcpy(start, pattern_at(contents, window.offset), window.size_bytes);
}

static void compare(const char *check, const unsigned char *start, struct window window,
                    const unsigned char *expected) {
    const unsigned char *found = start + window.offset;
    if (memcmp(found, expected, window.size_bytes) == 0) {
        return;
    }
    size_t i = 0;
    while (i + 1 < window.size_bytes && found[i] == expected[i]) {
        i++;
    }
    fuzz_fail(check, "byte %zu of the block at %p is 0x%02x, not 0x%02x", window.offset + i,
              (const void *)start, found[i], expected[i]);
}

static void check_window(const struct contents *contents, const unsigned char *start, struct window window) {
    compare("contents-changed", start, window, pattern_at(contents, window.offset));
}

size_t contents_fill(const struct contents *contents) {
    struct window windows[MAX_SAMPLES + 2];
    size_t count = list_windows(contents, windows);
    for (size_t i = 0; i < count; i++) {
        fill_window(contents, windows[i]);
    }
    return count > 2 ? count - 2 : 0;
}

void contents_check(const struct contents *contents, const unsigned char *start, size_t kept_bytes) {
    struct window windows[MAX_SAMPLES + 2];
    size_t count = list_windows(contents, windows);
    for (size_t i = 0; i < count; i++) {
        if (windows[i].offset < kept_bytes) {
            windows[i].size_bytes = smaller(windows[i].size_bytes, kept_bytes - windows[i].offset);
            check_window(contents, start, windows[i]);
        }
    }
}

void contents_fill_cut(const struct contents *contents, size_t kept_bytes) {
    fill_window(contents, tail_of(kept_bytes));
}

void contents_check_cut(const struct contents *contents, const unsigned char *start, size_t kept_bytes) {
    check_window(contents, start, tail_of(kept_bytes));
}

void contents_check_zero(const unsigned char *start, size_t size_bytes) {
    static const unsigned char zeros[LARGEST_PAGE_BYTES];
    if (size_bytes <= 2 * PAGE_BYTES) {
        compare("not-zeroed", start, (struct window){0, size_bytes}, zeros);
        return;
    }
    size_t page_bytes = (size_t)getpagesize();
    size_t lead_bytes = (uintptr_t)start % page_bytes;
    size_t span_bytes = lead_bytes + size_bytes;
    unsigned char is_resident[256];
    for (size_t page = 0; page * page_bytes < span_bytes; page++) {
        size_t from = page * page_bytes;
        if (page % sizeof is_resident == 0) {
            size_t batch_bytes = smaller(span_bytes - from, sizeof is_resident * page_bytes);
            FUZZ_CHECK(mincore((void *)(start - lead_bytes + from), batch_bytes, is_resident) == 0,
                       "unmapped-block", "a part of the block at %p is not mapped", (const void *)start);
        }
        if (is_resident[page % sizeof is_resident] & 1) {
            size_t offset = page ? from - lead_bytes : 0;
            size_t end = smaller(from + page_bytes, span_bytes) - lead_bytes;
            compare("not-zeroed", start, (struct window){offset, end - offset}, zeros);
        }
    }
}
