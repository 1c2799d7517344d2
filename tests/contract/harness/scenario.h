/* Scenarios: pieces of a program that each get a fresh process, started and judged by driver.c.
 *
 * They need nothing but libc, so the same ones run preloaded, linked statically and against musl.
 * With no argument, a scenario program lists its cases; given the name of one, it runs it.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* How a block is asked for. An alignment of 0 stands for plain malloc(). */
struct shape {
    size_t size_bytes;
    size_t alignment_bytes;
};

enum shape_set {
    NO_SHAPES,
    TIER_SHAPES, /* one in each tier */
    EDGE_SHAPES, /* also both sides of each boundary between tiers, and aligned ones */
};

struct scenario {
    const char *name;
    void (*run)(struct shape shape);
    enum shape_set shapes; /* there is a case for each of these that lies within the two sizes */
    size_t min_size_bytes;
    size_t max_size_bytes;
    const char *options;               /* BUDDYHEAP_OPTIONS */
    void (*before_constructors)(void); /* the allocator's included */
    bool sleepy;                       /* mostly waits, so it runs beside others */
};

/* Scenarios are gathered by the linker, because they must be known before any constructor runs. */
#define SCENARIO(function, ...)                                                                              \
    static void function(struct shape shape);                                                                \
    __attribute__((used, retain,                                                                             \
                   section("scenarios"))) static const struct scenario *const entry_##function =             \
        &(const struct scenario){.name = #function, .run = function, __VA_ARGS__};                           \
    static void function(__attribute__((unused)) struct shape shape)

__attribute__((noreturn, format(printf, 3, 4))) void fail_at(const char *file, int line, const char *format,
                                                             ...);
void require_below(size_t value, size_t bound, const char *text, const char *file, int line);

#define REQUIRE(condition) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, "%s", #condition))
#define REQUIRE_BELOW(value, bound) require_below(value, bound, #value " < " #bound, __FILE__, __LINE__)
#define REQUIRE_REFUSED(call, error) (errno = 0, REQUIRE((call) == NULL), REQUIRE(errno == (error)))

/* An errno value that no call in the allocator produces. */
enum { UNTOUCHED_ERRNO = EDOM };

/* A scenario passes if it exits with 0 and leaves stderr empty, unless it announces otherwise:
 * that it will end in abort(), or that stderr will be one line that holds each of these texts. */
void expect_abort(void);
__attribute__((format(printf, 1, 2))) void expect_message(const char *format, ...);
/* Announces the abort for a mistake that `call` is about to be made with `pointer`, and gives that back. */
void *expecting(const char *mistake, const char *call, void *pointer);

/* The same value, of which compilers and analysers can assume nothing. */
void *opaque(const void *pointer);
size_t opaque_size(size_t size_bytes);
