/* The library loaded late into a program that runs on glibc's allocator, and unloaded again. */
#include <dlfcn.h>

#include "tests/contract/harness/blocks.h"
#include "tests/contract/harness/process.h"

static void *(*their_malloc)(size_t);
static void (*their_free)(void *);
static pthread_barrier_t step;

static void *open_library(void) {
    void *library = dlopen(getenv("LIBRARY"), RTLD_NOW);
    REQUIRE(library);
    their_malloc = (void *(*)(size_t))dlsym(library, "malloc");
    their_free = (void (*)(void *))dlsym(library, "free");
    REQUIRE(their_malloc && their_free && their_malloc != malloc);
    return library;
}

static void use_library(void) {
    for (size_t size_bytes = 16; size_bytes <= 16 * MIB; size_bytes *= 2) {
        void *block = their_malloc(size_bytes);
        REQUIRE(block);
        touch(block, size_bytes);
        their_free(block);
    }
}

static void *outlive_library(void *unused) {
    pthread_barrier_wait(&step);
    use_library();
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    return unused;
}

/* What could still call into unloaded code: a TLS destructor, a fork handler, the background thread. */
SCENARIO(dlclose_is_harmless) {
    pthread_barrier_init(&step, NULL, 2);
    pthread_t thread = start_thread(outlive_library, NULL);
    void *library = open_library();
    pthread_barrier_wait(&step);
    use_library();
    pthread_barrier_wait(&step);
    REQUIRE(dlclose(library) == 0);
    pthread_barrier_wait(&step);
    join_thread(thread);
    run_in_fork(exercise_heap);
    sleep_milliseconds(1200);
}

SCENARIO(the_library_can_be_opened_again_and_again) {
    for (int i = 0; i < 2000; i++) {
        void *library = open_library();
        void *block = their_malloc(100);
        REQUIRE(block);
        their_free(block);
        REQUIRE(dlclose(library) == 0);
    }
}
