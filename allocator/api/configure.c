/* The settings of the process's heap. */
#include "allocator/process/process.h"

#include <buddyheap.h>
#include <errno.h>

int bh_configure(const char *options) {
    if (options && process_configure(options))
        return 0;
    errno = EINVAL;
    return -1;
}

void bh_set_oom_handler(bh_oom_handler *handler, void *context) {
    struct caller caller = process_caller("bh_set_oom_handler", NULL);
    if (caller.instance)
        instance_set_oom_handler(caller.instance, handler, context);
}
