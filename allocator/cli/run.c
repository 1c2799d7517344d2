#include "allocator/cli/run.h"

#include "allocator/cli/complain.h"
#include "allocator/cli/help.h"
#include "allocator/cli/obstacle.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As env(1) has them, since every other status is the program's. */
enum { EXIT_OWN_FAILURE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

enum { FIRST_OPTION_FLAG = 256 };

/* Seen from the command's folder: once installed, and in the build's output. */
static const char *const library_places[] = {"../lib/libbuddyheap.so.0", "../libbuddyheap.so"};

/* Sets a variable to the list of `first` and `second`, either of which may be NULL. */
static void set_list(const char *variable, const char *first, char separator, const char *second) {
    char *list;
    bool has_both = first && *first && second && *second;
    if (asprintf(&list, "%s%.*s%s", first ? first : "", has_both, &separator, second ? second : "") < 0 ||
        setenv(variable, list, 1) != 0)
        quit(EXIT_OWN_FAILURE, "cannot set %s: %s", variable, strerror(errno));
    free(list);
}

/* The library would go on without the option, but here there is still time to put it right. */
static void reject_option(struct os *os, const char *line) {
    (void)os;
    const char *reason = strstr(line, "ignoring ") + strlen("ignoring ");
    quit(EXIT_OWN_FAILURE, "wrong option %.*s", (int)strcspn(reason, "\n"), reason);
}

static void add_option(const struct option_help *option, const char *value) {
    const char *quote = "";
    char *setting;
    if (option->placeholder && strcmp(option->placeholder, "PATH") == 0)
        quote = strchr(value, '"') ? "'" : "\"";
    if (*quote && strchr(value, *quote))
        quit(EXIT_OWN_FAILURE, "a path cannot hold both kinds of quote");
    if (asprintf(&setting, "%s=%s%s%s", option->name, quote, value ? value : "on", quote) < 0)
        quit(EXIT_OWN_FAILURE, "%s", strerror(errno));
    options_parse(&(struct options)DEFAULT_OPTIONS, setting, &(struct os){.warn = reject_option});
    set_list("BUDDYHEAP_OPTIONS", getenv("BUDDYHEAP_OPTIONS"), ',', setting);
    free(setting);
}

/* Gives the value of --library, or NULL. */
static const char *parse_flags(int argc, char **argv) {
    struct flag_name names[OPTION_COUNT];
    struct option flags[OPTION_COUNT + 3] = {HELP_FLAG, {"library", required_argument, NULL, 'l'}};
    for (int i = 0; i < OPTION_COUNT; i++) {
        const struct option_help *option = options_help((size_t)i);
        names[i] = flag_name_of(option);
        flags[2 + i] =
            (struct option){names[i].text, option->placeholder ? required_argument : optional_argument, NULL,
                            FIRST_OPTION_FLAG + i};
    }
    const char *library = NULL;
    for (int flag; (flag = next_flag(argc, argv, "+:h", flags, EXIT_OWN_FAILURE)) != -1;)
        if (flag == 'l')
            library = optarg;
        else
            add_option(options_help((size_t)(flag - FIRST_OPTION_FLAG)), optarg);
    return library;
}

static void find_own_library(char library[static PATH_MAX]) {
    char command[PATH_MAX], place[PATH_MAX + 32];
    if (!realpath("/proc/self/exe", command))
        quit(EXIT_OWN_FAILURE,
             "cannot tell where this command is without /proc; name the library with --library");
    const char *folder = dirname(command);
    for (size_t i = 0; i < ARRAY_COUNT(library_places); i++) {
        (void)snprintf(place, sizeof place, "%s/%s", folder, library_places[i]);
        if (realpath(place, library))
            return;
    }
    quit(EXIT_OWN_FAILURE, "the library is not at %s/%s; name it with --library",
         quoted(folder, SIZE_MAX).text, library_places[0]);
}

static void preload(const char *chosen) {
    char library[PATH_MAX];
    if (!chosen)
        find_own_library(library);
    else if (!realpath(chosen, library) || access(library, R_OK) != 0)
        quit(EXIT_OWN_FAILURE, "cannot preload \"%s\": %s", quoted(chosen, SIZE_MAX).text, strerror(errno));
    if (strpbrk(library, " :"))
        quit(EXIT_OWN_FAILURE, "cannot preload \"%s\": LD_PRELOAD has no way to hold a space or a colon",
             quoted(library, SIZE_MAX).text);
    set_list("LD_PRELOAD", library, ':', getenv("LD_PRELOAD"));
}

int command_run(int argc, char **argv) {
    const char *library = parse_flags(argc, argv);
    if (optind == argc)
        quit(EXIT_OWN_FAILURE, "run needs a command; see buddyheap --help");
    char **command = argv + optind, *culprit;
    preload(library);
    const char *obstacle = find_obstacle(*command, &culprit);
    if (obstacle)
        complain("\"%s\" %s, so the library cannot be preloaded into it; running it as it is",
                 quoted(culprit, SIZE_MAX).text, obstacle);
    free(culprit);
    execvp(*command, command);
    int error = errno;
    quit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run \"%s\": %s",
         quoted(*command, SIZE_MAX).text, strerror(error));
}
