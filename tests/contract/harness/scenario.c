#include "tests/contract/harness/scenario.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/contract/harness/protocol.h"

enum { TEXT_BYTES = 400 };

extern const struct scenario *const first_scenario[] __asm__("__start_scenarios");
extern const struct scenario *const end_of_scenarios[] __asm__("__stop_scenarios");

static const struct {
    enum shape_set set;
    struct shape shape;
} shapes[] = {
    {NO_SHAPES, {0, 0}},
    {EDGE_SHAPES, {1, 0}},
    {TIER_SHAPES, {48, 0}},
    {EDGE_SHAPES, {KIB, 0}},
    {EDGE_SHAPES, {KIB + 1, 0}},
    {TIER_SHAPES, {5000, 0}},
    {EDGE_SHAPES, {64 * KIB, 0}},
    {EDGE_SHAPES, {64 * KIB + 1, 0}},
    {TIER_SHAPES, {300 * KIB, 0}},
    {EDGE_SHAPES, {8 * MIB, 0}},
    {EDGE_SHAPES, {8 * MIB + 1, 0}},
    {TIER_SHAPES, {16 * MIB, 0}},
    {EDGE_SHAPES, {200, 64}},
    {EDGE_SHAPES, {100, 4 * KIB}},
    {EDGE_SHAPES, {12 * KIB, 4 * KIB}},
    {EDGE_SHAPES, {100 * KIB, 2 * MIB}},
    {EDGE_SHAPES, {9 * MIB, 64 * MIB}},
};

static const struct scenario *chosen;
static struct shape chosen_shape;

/* Without stdio's streams, which may allocate or be locked. */
static void say(const char *prefix, const char *format, va_list arguments) {
    char text[TEXT_BYTES];
    char line[2 * TEXT_BYTES];
    vsnprintf(text, sizeof text, format, arguments);
    int length = snprintf(line, sizeof line, "%s%s\n", prefix, text);
    if (write(STDERR_FILENO, line, (size_t)length) != length)
        _exit(1);
}

void fail_at(const char *file, int line, const char *format, ...) {
    char place[TEXT_BYTES / 2];
    snprintf(place, sizeof place, "%s:%d: failed: ", file, line);
    va_list arguments;
    va_start(arguments, format);
    say(place, format, arguments);
    va_end(arguments);
    _exit(1);
}

void require_below(size_t value, size_t bound, const char *text, const char *file, int line) {
    if (value >= bound)
        fail_at(file, line, "%s, with %zu and %zu", text, value, bound);
}

void expect_abort(void) {
    REQUIRE(write(STDERR_FILENO, EXPECT_ABORT "\n", sizeof EXPECT_ABORT) > 0);
}

void expect_message(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(EXPECT_MESSAGE, format, arguments);
    va_end(arguments);
}

void *expecting(const char *mistake, const char *call, void *pointer) {
    expect_abort();
    expect_message("buddyheap: %s in %s(%p", mistake, call, pointer);
    return opaque(pointer);
}

void *opaque(const void *pointer) {
    void *result;
    __asm__ volatile("" : "=r"(result) : "0"(pointer));
    return result;
}

size_t opaque_size(size_t size_bytes) {
    __asm__ volatile("" : "+r"(size_bytes));
    return size_bytes;
}

static bool has_case(const struct scenario *scenario, enum shape_set set, size_t size_bytes) {
    bool in_set = set == scenario->shapes || (set == TIER_SHAPES && scenario->shapes == EDGE_SHAPES);
    return in_set && size_bytes >= scenario->min_size_bytes &&
           (!scenario->max_size_bytes || size_bytes <= scenario->max_size_bytes);
}

/* Chooses the case named `wanted`, or lists them all if that is NULL. */
static void visit_cases(const char *wanted) {
    for (const struct scenario *const *entry = first_scenario; entry != end_of_scenarios; entry++) {
        const struct scenario *scenario = *entry;
        for (size_t i = 0; i < COUNT_OF(shapes); i++) {
            struct shape shape = shapes[i].shape;
            if (!has_case(scenario, shapes[i].set, shape.size_bytes))
                continue;
            char name[TEXT_BYTES];
            snprintf(name, sizeof name, "%s%s%.0zu%s%.0zu", scenario->name, shape.size_bytes ? "/" : "",
                     shape.size_bytes, shape.alignment_bytes ? "@" : "", shape.alignment_bytes);
            if (!wanted) {
                printf("%s\t%s\t%s\n", name, scenario->sleepy ? SLEEPY : "busy",
                       scenario->options ? scenario->options : "");
            } else if (strcmp(name, wanted) == 0) {
                chosen = scenario;
                chosen_shape = shape;
            }
        }
    }
}

static void prepare(int argc, char **argv) {
    if (argc < 2 || chosen)
        return;
    visit_cases(argv[1]);
    REQUIRE(chosen);
    if (chosen->before_constructors)
        chosen->before_constructors();
}

__attribute__((used, section(".preinit_array"))) static void (*const prepare_first)(int, char **) = prepare;

int main(int argc, char **argv) {
    prepare(argc, argv); /* musl ignores .preinit_array. */
    if (chosen)
        chosen->run(chosen_shape);
    else
        visit_cases(NULL);
    return 0;
}
