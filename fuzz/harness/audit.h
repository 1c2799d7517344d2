/* Checks of the subject as a whole: its invariants, its statistics and the memory that it keeps resident.
 *
 * The model and the fake os say what is true. Unless noted, no other thread may be in a call.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* All that holds between any two calls. */
void audit_all(void);
/* What holds after a trim in which no call to the os failed. */
void audit_trimmed(void);
/* What holds once no call has been made for three seconds, if no call to the os has ever failed. */
void audit_rested(void);
/* What holds after everything is freed, every thread has ended and the heap is trimmed. */
void audit_empty(void);
/* Whether the calling thread's last request had a reason to fail. Other threads may be anywhere. */
bool audit_failure(size_t size_bytes);
