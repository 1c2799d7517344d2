#include "allocator/process/unwinder.h"

#include <link.h>
#include <string.h>

extern int backtrace(void **frames, int max_depth) __attribute__((weak));

enum { OWN_MAX_DEPTH = 8 }; /* Our frames between the program's call and backtrace(). */

static atomic_uintptr_t libgcc_start, libgcc_end;
/* All three are sequentially consistent: an unwinder counts itself and then looks for a fork, and a fork does
 * the reverse, so one sees the other. */
static atomic_bool is_ready;
static atomic_uint fork_count, unwinding_count;
/* In case a wrapper of malloc hides that a request is libgcc's. */
static _Thread_local bool is_unwinding __attribute__((tls_model("initial-exec")));

/* The first object is the program. */
static int has_interpreter(struct dl_phdr_info *object, size_t size_bytes, void *result) {
    (void)size_bytes;
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        *(bool *)result |= object->dlpi_phdr[i].p_type == PT_INTERP;
    return 1;
}

static int find_libgcc(struct dl_phdr_info *object, size_t size_bytes, void *unused) {
    (void)size_bytes, (void)unused;
    for (size_t i = 0; i < object->dlpi_phnum && strstr(object->dlpi_name, "libgcc_s.so"); i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            libgcc_start = object->dlpi_addr + segment->p_vaddr;
            libgcc_end = libgcc_start + segment->p_memsz;
            return 1;
        }
    }
    return 0;
}

void unwinder_start(void) {
    bool is_dynamic = false;
    void *frame;
    dl_iterate_phdr(has_interpreter, &is_dynamic);
    is_ready = is_dynamic && backtrace && backtrace(&frame, 1) && dl_iterate_phdr(find_libgcc, NULL);
}

void unwinder_capture(struct call_stack *stack, const void *site) {
    stack->frames[0] = site;
    stack->depth = 1;
    if (!is_ready || is_unwinding || ((uintptr_t)site >= libgcc_start && (uintptr_t)site < libgcc_end))
        return;
    void *frames[OWN_MAX_DEPTH + STACK_MAX_DEPTH];
    is_unwinding = true;
    unwinding_count++;
    size_t depth = fork_count ? 0 : (size_t)backtrace(frames, ARRAY_COUNT(frames)), first = 0;
    unwinding_count--;
    is_unwinding = false;
    while (first < depth && frames[first] != site)
        first++;
    if (first < depth) {
        stack->depth = min_size(depth - first, STACK_MAX_DEPTH);
        memcpy(stack->frames, frames + first, stack->depth * sizeof *frames);
    }
}

void unwinder_before_fork(struct os *os) {
    fork_count++;
    for (unsigned count; (count = unwinding_count) > is_unwinding;)
        os->wait(os, &unwinding_count, count, MILLISECOND_NS / 10);
}

void unwinder_after_fork_in_parent(void) {
    fork_count--;
}

void unwinder_after_fork_in_child(bool had_other_threads) {
    fork_count = 0;
    unwinding_count = is_unwinding;
    if (had_other_threads)
        is_ready = false;
}
