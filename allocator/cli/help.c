#include "allocator/cli/help.h"

#include "allocator/cli/complain.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct flag_name flag_name_of(const struct option_help *option) {
    struct flag_name name = {{0}};
    for (size_t i = 0; option->name[i]; i++)
        name.text[i] = option->name[i] == '_' ? '-' : option->name[i];
    return name;
}

void help(void) {
    (void)puts("usage: buddyheap run [OPTION...] [--] COMMAND [ARG...]\n"
               "       buddyheap stats [--json | --prometheus | --watch[=SECONDS]] PID\n"
               "       buddyheap map PID > heap.svg\n"
               "       buddyheap profile [--peak] PID > profile.heap\n"
               "       buddyheap --help | --version\n"
               "\n"
               "  run      run a program on buddyheap\n"
               "  stats    say where a running process's memory is: live, cached, holes, dirty or metadata\n"
               "  map      draw its pages, by use and fullness\n"
               "  profile  say who allocated it, for pprof; the process must have been run with --profile\n"
               "\n"
               "Options of run:");
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        const struct option_help *option = options_help(i);
        int width = printf("  --%s%s%s", flag_name_of(option).text, option->placeholder ? "=" : "[=on|off]",
                           option->placeholder ? option->placeholder : "");
        (void)printf("%*s%s\n", 27 - width, "", option->meaning);
    }
    (void)puts("  --library=FILE           preload this, not the library that came with the command\n"
               "\nSee buddyheap(1).");
    exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

int next_flag(int argc, char **argv, const char *letters, const struct option *flags, int error_status) {
    int flag = getopt_long(argc, argv, letters, flags, NULL);
    if (flag == 'h')
        help();
    if (flag == ':')
        quit(error_status, "%s needs a value", quoted(argv[optind - 1], 40).text);
    if (flag == '?') {
        /* In the middle of a word of short flags, optind has not moved on. */
        const char letter[] = {'-', (char)optopt, '\0'}, *word = argv[optind - 1];
        quit(error_status, "%s does not take %s; see buddyheap --help", argv[0],
             quoted(strncmp(word, "--", 2) == 0 ? word : letter, 40).text);
    }
    return flag;
}
