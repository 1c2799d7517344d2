/* Empties a destroyed heap for reuse, so that a heap for each job costs no system call or page fault. */
#pragma once

#include "allocator/instance.h"

/* Frees every block and cache of an instance that no thread uses. False if it is not worth keeping, and then
 * it is fit only to be destroyed. */
bool recycle_instance(struct instance *instance);
