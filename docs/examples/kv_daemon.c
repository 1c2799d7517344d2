/* A key-value cache on the loopback interface, with a thread for each client.
 *
 * The values live on a capped heap, whose out-of-memory handler evicts the least recently used. Whatever a
 * request needs comes from a region, which is reset when it has been answered.
 *
 * Usage: kv_daemon MIB PORT. It prints the port, which is any free one for 0. Each request is a line:
 *   SET key value   gives OK, or ERROR
 *   GET key         gives VALUE value, or MISSING
 */
#include <arpa/inet.h>
#include <buddyheap.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

enum { BUCKET_COUNT = 1 << 16, LINE_MAX_BYTES = 64 * 1024 };

struct entry {
    LIST_ENTRY(entry) in_bucket;
    TAILQ_ENTRY(entry) by_age;
    char *value;
    char key[];
};

static struct {
    pthread_mutex_t mutex; /* Guards the rest, so the heap needs no locking of its own. */
    bh_heap *heap;
    size_t limit_bytes;
    LIST_HEAD(bucket, entry) buckets[BUCKET_COUNT];
    TAILQ_HEAD(, entry) oldest_first;
} store = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static struct bucket *bucket_of(const char *key) {
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (; *key; key++)
        hash = (hash ^ (unsigned char)*key) * 16777619U;
    return &store.buckets[hash % BUCKET_COUNT];
}

static struct entry *find(const char *key) {
    struct entry *entry = LIST_FIRST(bucket_of(key));
    while (entry && strcmp(entry->key, key) != 0)
        entry = LIST_NEXT(entry, in_bucket);
    return entry;
}

static void drop(struct entry *entry) {
    LIST_REMOVE(entry, in_bucket);
    TAILQ_REMOVE(&store.oldest_first, entry, by_age);
    bh_heap_free(store.heap, entry);
}

/* Runs inside set(), so the mutex is held. Running out is slow, so it frees enough for many requests. */
static bool evict(size_t size_bytes, void *unused) {
    (void)unused;
    size_t freed_bytes = 0;
    while (freed_bytes < size_bytes + store.limit_bytes / 256 && !TAILQ_EMPTY(&store.oldest_first)) {
        freed_bytes += bh_heap_usable_size(store.heap, TAILQ_FIRST(&store.oldest_first));
        drop(TAILQ_FIRST(&store.oldest_first));
    }
    return freed_bytes > 0;
}

static const char *set(const char *key, const char *value) {
    size_t key_bytes = strlen(key) + 1, value_bytes = strlen(value) + 1;
    struct entry *entry = bh_heap_malloc(store.heap, sizeof *entry + key_bytes + value_bytes);
    if (!entry)
        return "ERROR out of memory";
    struct entry *old = find(key); /* Only now: the handler may have evicted it. */
    if (old)
        drop(old);
    memcpy(entry->key, key, key_bytes);
    entry->value = memcpy(entry->key + key_bytes, value, value_bytes);
    LIST_INSERT_HEAD(bucket_of(key), entry, in_bucket);
    TAILQ_INSERT_TAIL(&store.oldest_first, entry, by_age);
    return "OK";
}

/* The answer is a copy, because the entry may be evicted while a slow client reads it. */
static const char *get(bh_region *request, const char *key) {
    struct entry *entry = find(key);
    if (!entry)
        return "MISSING";
    TAILQ_REMOVE(&store.oldest_first, entry, by_age);
    TAILQ_INSERT_TAIL(&store.oldest_first, entry, by_age);
    size_t size_bytes = sizeof "VALUE " + strlen(entry->value);
    char *answer = bh_region_alloc(request, size_bytes);
    return answer && snprintf(answer, size_bytes, "VALUE %s", entry->value) > 0 ? answer
                                                                                : "ERROR out of memory";
}

static const char *answer(bh_region *request, char *line) {
    const char *verb = strsep(&line, " "), *key = strsep(&line, " "), *text = "ERROR expected SET or GET";
    pthread_mutex_lock(&store.mutex);
    if (line && strcasecmp(verb, "SET") == 0)
        text = set(key, line);
    else if (key && !line && strcasecmp(verb, "GET") == 0)
        text = get(request, key);
    pthread_mutex_unlock(&store.mutex);
    return text;
}

static void *serve(void *argument) {
    FILE *client = argument;
    bh_region *request = bh_region_create(NULL, NULL);
    for (char line[LINE_MAX_BYTES]; request && fgets(line, sizeof line, client); bh_region_reset(request)) {
        bool is_whole = strchr(line, '\n');
        line[strcspn(line, "\r\n")] = '\0';
        const char *text = is_whole ? answer(request, line) : "ERROR the line is too long or cut off";
        if (dprintf(fileno(client), "%s\n", text) < 0 || !is_whole)
            break;
    }
    bh_region_destroy(request);
    (void)fclose(client);
    return NULL;
}

static int listen_on_loopback(uint16_t port) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size_bytes = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size_bytes) ||
        listen(listener, SOMAXCONN) || getsockname(listener, (struct sockaddr *)&address, &size_bytes))
        return -1;
    dprintf(STDOUT_FILENO, "%u\n", ntohs(address.sin_port));
    return listener;
}

int main(int argc, char **argv) {
    store.limit_bytes = argc == 3 ? strtoul(argv[1], NULL, 10) << 20 : 0;
    unsigned long port = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    if (!store.limit_bytes || port > UINT16_MAX) {
        (void)fputs("usage: kv_daemon MIB PORT\n", stderr);
        return 2;
    }
    TAILQ_INIT(&store.oldest_first);
    store.heap = bh_heap_create(&(struct bh_heap_options){
        .name = "values", .limit_bytes = store.limit_bytes, .single_threaded = true, .oom_handler = evict});
    (void)signal(SIGPIPE, SIG_IGN);
    int listener = store.heap ? listen_on_loopback((uint16_t)port) : -1;
    for (int connection; listener >= 0 && (connection = accept(listener, NULL, NULL)) >= 0;) {
        FILE *client = fdopen(connection, "r");
        pthread_t thread;
        if (!client)
            close(connection);
        else if (pthread_create(&thread, NULL, serve, client) == 0)
            pthread_detach(thread);
        else
            (void)fclose(client);
    }
    perror("kv_daemon");
    return 1;
}
