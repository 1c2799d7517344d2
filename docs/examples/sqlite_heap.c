/* SQLite on a capped heap: a statement that takes too much fails, and the next one still runs.
 * Usage: sqlite_heap KIB SQL... */
#include <buddyheap.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

/* SQLite's hooks have no context. */
static bh_heap *heap;

static void *allocate(int size_bytes) {
    return bh_heap_malloc(heap, (size_t)size_bytes);
}

static void release(void *block) {
    bh_heap_free(heap, block);
}

static void *reallocate(void *block, int size_bytes) {
    return bh_heap_realloc(heap, block, (size_t)size_bytes);
}

static int usable_size(void *block) {
    return (int)bh_heap_usable_size(heap, block);
}

static int good_size(int size_bytes) {
    return (int)bh_heap_good_size(heap, (size_t)size_bytes);
}

static int start(void *unused) {
    (void)unused;
    return SQLITE_OK;
}

static int print_row(void *unused, int column_count, char **values, char **names) {
    (void)unused, (void)names;
    for (int i = 0; i < column_count; i++)
        printf("%s%c", values[i] ? values[i] : "", i + 1 < column_count ? '|' : '\n');
    return 0;
}

int main(int argc, char **argv) {
    size_t limit_bytes = argc > 2 ? strtoul(argv[1], NULL, 10) * 1024 : 0;
    if (limit_bytes)
        heap = bh_heap_create(&(struct bh_heap_options){.name = "sqlite", .limit_bytes = limit_bytes});
    sqlite3_mem_methods methods = {.xMalloc = allocate,
                                   .xFree = release,
                                   .xRealloc = reallocate,
                                   .xSize = usable_size,
                                   .xRoundup = good_size,
                                   .xInit = start};
    sqlite3 *database;
    if (!heap || sqlite3_config(SQLITE_CONFIG_MALLOC, &methods) != SQLITE_OK ||
        sqlite3_open(":memory:", &database) != SQLITE_OK) {
        (void)fputs("usage: sqlite_heap KIB SQL..., with KIB from 256 up\n", stderr);
        return 2;
    }
    int status = 0;
    for (int i = 2; i < argc; i++)
        if (sqlite3_exec(database, argv[i], print_row, NULL, NULL) != SQLITE_OK) {
            (void)fprintf(stderr, "sqlite_heap: %s\n", sqlite3_errmsg(database));
            status = 1;
        }
    sqlite3_close(database);
    sqlite3_shutdown();
    bh_heap_destroy(heap);
    return status;
}
