/* The command's messages on stderr. */
#pragma once

#include "allocator/observe/output.h"

#include <limits.h>

enum { EXIT_USAGE = 2 };

struct quoted {
    char text[PATH_MAX];
};

/* Makes somebody else's text safe to show on a terminal. */
struct quoted quoted(const char *text, size_t max_bytes);

__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);
__attribute__((format(printf, 2, 3))) _Noreturn void quit(int status, const char *format, ...);
