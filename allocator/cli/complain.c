#include "allocator/cli/complain.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct quoted quoted(const char *text, size_t max_bytes) {
    struct quoted result;
    struct output output = output_to_memory(result.text, sizeof result.text);
    output_quoted(&output, text, max_bytes, QUOTE_TERMINAL);
    output_finish(&output);
    return result;
}

static void say(const char *format, va_list arguments) {
    (void)fputs("buddyheap: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
}

void complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

void quit(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    exit(status);
}
