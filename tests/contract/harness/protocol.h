/* What a scenario program and the driver say to one another. */
#pragma once

/* The list has a line per case on stdout: name, tab, "sleepy" or "busy", tab, options. */
#define SLEEPY "sleepy"

/* Announcements are lines on stderr. */
#define EXPECT_ABORT "expect abort"
#define EXPECT_MESSAGE "expect message: "
