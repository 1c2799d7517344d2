/* Buffered text that allocates nothing, into a caller's memory or on to a file descriptor. */
#pragma once

#include "allocator/base.h"

struct output {
    char *buffer;
    size_t capacity_bytes, used_bytes;
    size_t total_bytes; /* Counts what did not fit too. */
    bool has_fd;
    int fd;
    int error; /* The errno of the first write that failed. */
};

/* Keeps what fits, with room for a NUL. */
struct output output_to_memory(char *buffer, size_t size_bytes);
struct output output_to_fd(int fd, char *buffer, size_t size_bytes);
/* Writes the rest, or the NUL. Returns 0, or -1 with errno set. */
int output_finish(struct output *output);

void output_bytes(struct output *output, const char *bytes, size_t size_bytes);
void output_text(struct output *output, const char *text);
/* For numbers and our own words: at most 255 bytes a call. */
__attribute__((format(printf, 2, 3))) void output_printf(struct output *output, const char *format, ...);

enum quoting { QUOTE_TERMINAL, QUOTE_JSON, QUOTE_PROMETHEUS, QUOTE_XML };

/* For anybody else's text, which ends at a NUL or after `max_bytes`. What comes out is UTF-8 with no control
 * character, and is safe between double quotes. */
void output_quoted(struct output *output, const char *text, size_t max_bytes, enum quoting quoting);

struct size_text {
    char text[16];
};

/* Such as "512 B" or "12.5 MiB", in every locale. */
struct size_text size_text(size_t size_bytes);
/* 0 where `whole` is 0. */
unsigned percent_of(size_t part, size_t whole);
