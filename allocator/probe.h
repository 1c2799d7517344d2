/* USDT probes, for tracers such as bpftrace. Each is one no-op instruction until it is traced. */
#pragma once

#if __has_include(<sys/sdt.h>)
#include <sys/sdt.h>
/* Tracers find a probe relative to .stapsdt.base. Unless code refers to that, --gc-sections drops it. */
#define PROBE(name, first, second)                                                                           \
    do {                                                                                                     \
        DTRACE_PROBE2(buddyheap, name, first, second);                                                       \
        __asm__ volatile(".reloc ., BFD_RELOC_NONE, _.stapsdt.base");                                        \
    } while (0)
#else
#define PROBE(name, first, second) ((void)0)
#endif
