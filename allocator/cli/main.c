/* The buddyheap command. buddyheap.1 is its manual. */
#include "allocator/cli/complain.h"
#include "allocator/cli/help.h"
#include "allocator/cli/inspect.h"
#include "allocator/cli/run.h"

#include <buddyheap.h>
#include <stdio.h>
#include <string.h>

static int command_help(int argc, char **argv) {
    (void)argc, (void)argv;
    help();
}

static int command_version(int argc, char **argv) {
    (void)argc, (void)argv;
    return puts("buddyheap " BH_VERSION) < 0 || fflush(stdout) != 0;
}

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"run", command_run},   {"stats", command_stats}, {"map", command_map}, {"profile", command_profile},
    {"help", command_help}, {"--help", command_help}, {"-h", command_help}, {"--version", command_version},
};

int main(int argc, char **argv) {
    if (argc < 2)
        quit(EXIT_USAGE, "name a command: run, stats, map or profile; see buddyheap --help");
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    quit(EXIT_USAGE, "\"%s\" is not one of run, stats, map and profile; see buddyheap --help",
         quoted(argv[1], 40).text);
}
