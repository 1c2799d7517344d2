/* USDT probes, for tracers such as bpftrace. Each is one no-op instruction until it is traced. */
#pragma once

#if __has_include(<sys/sdt.h>)
#include <sys/sdt.h>
#define PROBE(name, first, second) DTRACE_PROBE2(buddyheap, name, first, second)
#else
#define PROBE(name, first, second) ((void)0)
#endif
