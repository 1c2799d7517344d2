/* What all commands share on the command line. */
#pragma once

#include "allocator/process/options.h"

#include <getopt.h>

#define HELP_FLAG                                                                                            \
    { "help", no_argument, NULL, 'h' }

struct flag_name {
    char text[32];
};

/* An option's name, with - for _. */
struct flag_name flag_name_of(const struct option_help *option);

/* Prints the help and ends the command. */
_Noreturn void help(void);
/* getopt_long(), except that --help and a wrong flag end the command, the latter with `error_status`. */
int next_flag(int argc, char **argv, const char *letters, const struct option *flags, int error_status);
