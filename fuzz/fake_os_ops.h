/* The operations by which an input drives the fake os: faults, clock jumps and the kernel's moods. */
#pragma once

#include "fuzz/fake_os.h"
#include "fuzz/harness/input.h"

/* The fake os owns the codes from this one up. */
enum { FAKE_OS_FIRST_CODE = 240 };

/* As fake_os_init(), with the page size and the number of processors taken from one byte of the input. */
void fake_os_open(struct fake_os *fake, uint8_t setup);

/* False if the operation is not one of the fake os's. */
bool fake_os_step(struct fake_os *fake, const struct fuzz_op *op);

/* Ends every fault and shortage, for the checks that close an input. */
void fake_os_recover(struct fake_os *fake);
