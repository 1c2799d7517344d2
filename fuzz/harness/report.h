/* What a fuzz target says: the trace of its operations, and findings.
 *
 * Nothing here allocates, since the allocator under test may be the process's own.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Set by FUZZ_TRACE=1 in the environment. */
extern bool fuzz_tracing;

/* Calls made into the code under test. FUZZ_RATE=1 prints their rate at exit. */
extern uint64_t fuzz_call_count;

/* Prints one line of the trace. Trace a call before making it, in case it crashes. */
#define FUZZ_TRACE(...) (fuzz_tracing ? fuzz_trace_line(__VA_ARGS__) : (void)0)

/* Unless `condition` holds, reports a finding: FUZZ_CHECK(condition, check, format, ...). */
#define FUZZ_CHECK(condition, ...) ((condition) ? (void)0 : fuzz_fail(__VA_ARGS__))

__attribute__((format(printf, 1, 2))) void fuzz_trace_line(const char *format, ...);

/* Names what this thread is doing, for a finding to say, and gives the last name. fuzz_dispatch() calls it.
 */
const char *fuzz_begin(const char *operation);

/* Prints "FINDING: <check> in <operation>", then the details, and aborts. `check` is the
 * signature by which findings are merged, so addresses and sizes belong in the details. */
__attribute__((format(printf, 2, 3), noreturn)) void fuzz_fail(const char *check, const char *format, ...);

/* Reports what one of the allocator's check functions found, if anything. */
void fuzz_require_sound(const char *broken_invariant);
