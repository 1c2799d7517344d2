/* The real os. This layer alone makes system calls. */
#pragma once

#include "allocator/os.h"

/* Call it early: registering for fence_all_threads takes milliseconds once other threads run. */
void os_linux_init(struct os *os);
