/* buddyheap's own interface. The malloc family needs no header of ours. */
#ifndef BUDDYHEAP_H
#define BUDDYHEAP_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BH_EXPORT __attribute__((visibility("default")))

/* Sets options of the process's heap, written as in BUDDYHEAP_OPTIONS. Returns 0, or -1 with errno EINVAL if
 * one was wrong; that one gets a line on stderr, and the others still take effect. */
BH_EXPORT int bh_configure(const char *options);

/* Called when a request cannot be met even with every cache emptied. No lock is held, so it may free.
 * It returns true to have the request tried again, or false to let it fail. */
typedef bool bh_oom_handler(size_t size_bytes, void *context);

/* For the process's heap. NULL removes the handler. */
BH_EXPORT void bh_set_oom_handler(bh_oom_handler *handler, void *context);

#ifdef __cplusplus
}
#endif
#endif
