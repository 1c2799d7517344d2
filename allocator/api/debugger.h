/* Tells AddressSanitizer or Valgrind's memcheck which memory the program may touch.
 *
 * Both are found at run time, so one build of the library serves every program. Without them these calls do
 * nothing, but they are not free: keep them off fast paths. ASan tracks 8-byte words, and can forbid the end
 * of a word but not its start.
 */
#pragma once

#include "allocator/base.h"

bool debugger_is_present(void);

/* Any access is an error. */
void debugger_forbid(const void *start, size_t size_bytes);
/* Accessible, with contents that are undefined. */
void debugger_allow(const void *start, size_t size_bytes);
/* Accessible, with contents that were written earlier: for reading the links in a free block. */
void debugger_reveal(const void *start, size_t size_bytes);

/* Has leak checks look for pointers in a mapping, until it is forgotten with the same arguments. */
void debugger_add_mapping(const void *start, size_t size_bytes);
/* Call it before unmapping, or what is forbidden there stays so for whatever is mapped next. */
void debugger_forget_mapping(const void *start, size_t size_bytes);

/* Blocks for which Valgrind reports where they were allocated and freed. They must not nest. */
void debugger_add_block(const void *block, size_t size_bytes);
void debugger_forget_block(const void *block);
