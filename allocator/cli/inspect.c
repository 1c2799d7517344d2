#include "allocator/cli/inspect.h"

#include "allocator/cli/complain.h"
#include "allocator/cli/help.h"
#include "allocator/cli/map.h"
#include "allocator/cli/target.h"
#include "allocator/observe/format_profile.h"
#include "allocator/observe/formats.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static char buffer[64 * KIB];

static struct output open_output(void) {
    return output_to_fd(STDOUT_FILENO, buffer, sizeof buffer);
}

static int close_output(struct output *output) {
    if (output_finish(output) != 0)
        quit(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    return EXIT_SUCCESS;
}

/* Reads one of `flags` at most, and opens the process. Gives the flag's letter, or 0. */
static int parse_arguments(int argc, char **argv, const struct option *flags, const char **value,
                           struct target *target) {
    int chosen = 0;
    for (int flag; (flag = next_flag(argc, argv, ":h", flags, EXIT_USAGE)) != -1; chosen = flag) {
        if (chosen && chosen != flag)
            quit(EXIT_USAGE, "%s takes one option at most", argv[0]);
        *value = optarg;
    }
    if (optind + 1 != argc)
        quit(EXIT_USAGE, "%s takes one process id; see buddyheap --help", argv[0]);
    char *end;
    long pid = strtol(argv[optind], &end, 10);
    if (end[strspn(end, " \t\r\n")] || pid <= 0 || pid > INT_MAX)
        quit(EXIT_USAGE, "\"%s\" is not one process id", quoted(argv[optind], 40).text);
    target_open(target, (int)pid);
    return chosen;
}

static void take_snapshot(struct target *target, struct snapshot *snapshot, bool with_pages) {
    if (!target_snapshot(target, snapshot, with_pages))
        quit(EXIT_FAILURE, "process %d has ended", target->pid);
}

static struct timespec parse_period(const char *text) {
    char *end;
    double seconds = strtod(text, &end);
    if ((*end && strcmp(end, "s") != 0) || !(seconds >= 0.01 && seconds <= 86400))
        quit(EXIT_USAGE, "--watch=%s: the value must be from 0.01 to 86400 seconds", quoted(text, 40).text);
    return (struct timespec){(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
}

static void write_watched(struct output *output, const struct bh_stats *stats) {
    char clock[16];
    (void)strftime(clock, sizeof clock, "%T", localtime(&(time_t){time(NULL)}));
    output_printf(output, "%s %10s %10s", clock, stats->rss_bytes ? size_text(stats->rss_bytes).text : "",
                  size_text(stats->footprint_bytes).text);
    for (size_t part = 0; part < PART_COUNT; part++)
        output_printf(output, " %10s", size_text(figure_value(&figures[part], stats)).text);
    output_printf(output, " %8zu  %llu \"", stats->failure_count, (unsigned long long)stats->number);
    output_quoted(output, stats->name, sizeof stats->name, QUOTE_TERMINAL);
    output_text(output, "\"\n");
}

/* A line for each heap in each period, until the process ends. */
static int watch(struct target *target, struct timespec period) {
    struct output output = open_output();
    output_printf(&output, "time     %10s %10s", "RSS", "footprint");
    for (size_t part = 0; part < PART_COUNT; part++)
        output_printf(&output, " %10s", figures[part].label);
    output_text(&output, " failures  heap\n");
    for (struct snapshot snapshot; target_snapshot(target, &snapshot, false); nanosleep(&period, NULL)) {
        for (size_t i = 0; i < snapshot.count; i++)
            write_watched(&output, &snapshot.stats[i]);
        snapshot_free(&snapshot);
        close_output(&output);
    }
    complain("process %d has ended", target->pid);
    return EXIT_SUCCESS;
}

int command_stats(int argc, char **argv) {
    static const struct option flags[] = {{"json", no_argument, NULL, 'j'},
                                          {"prometheus", no_argument, NULL, 'p'},
                                          {"watch", optional_argument, NULL, 'w'},
                                          HELP_FLAG,
                                          {0}};
    struct target target;
    const char *value = NULL;
    int flag = parse_arguments(argc, argv, flags, &value, &target);
    if (flag == 'w')
        return watch(&target, parse_period(value ? value : "1"));
    struct snapshot snapshot;
    struct output output = open_output();
    take_snapshot(&target, &snapshot, false);
    format_stats(&output, snapshot.stats, snapshot.count,
                 flag == 'j'   ? BH_STATS_JSON
                 : flag == 'p' ? BH_STATS_PROMETHEUS
                               : BH_STATS_TEXT);
    snapshot_free(&snapshot);
    return close_output(&output);
}

int command_map(int argc, char **argv) {
    static const struct option flags[] = {HELP_FLAG, {0}};
    struct target target;
    parse_arguments(argc, argv, flags, &(const char *){NULL}, &target);
    if (isatty(STDOUT_FILENO))
        quit(EXIT_USAGE, "the map is an SVG; send it to a file: buddyheap map %d > heap.svg", target.pid);
    struct snapshot snapshot;
    struct output output = open_output();
    char title[64];
    take_snapshot(&target, &snapshot, true);
    (void)snprintf(title, sizeof title, "%s, process %d", target.name, target.pid);
    map_draw(&output, &snapshot, title);
    snapshot_free(&snapshot);
    return close_output(&output);
}

int command_profile(int argc, char **argv) {
    static const struct option flags[] = {{"peak", no_argument, NULL, 'p'}, HELP_FLAG, {0}};
    struct target target;
    int flag = parse_arguments(argc, argv, flags, &(const char *){NULL}, &target);
    struct output output = open_output();
    int error = format_profile(&output, &target.remote.reader, target.beacon.profiler,
                               flag ? BH_PROFILE_PEAK : BH_PROFILE_NOW, target_path(&target, "maps").text);
    if (error == ENODATA)
        quit(EXIT_FAILURE, "process %d is not being profiled; start it with `buddyheap run --profile`",
             target.pid);
    if (error)
        quit(EXIT_FAILURE, "cannot read the profile of process %d: it has ended, or is damaged", target.pid);
    return close_output(&output);
}
