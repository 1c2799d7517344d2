/* The shadow model on the process's own malloc: glibc's, or whichever LD_PRELOAD names.
 *
 * It is built without ASan, which would replace that malloc. FUZZ_ALLOW lists the promises that
 * the allocator is excused.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/harness/model_ops.h"
#include "fuzz/harness/report.h"
#include "fuzz/harness/target.h"

static const struct {
    const char *file_name;
    const char *differences;
} known_allocators[] = {
    {"/libc.so", "aligned-alloc-einval, posix-memalign-errno"},
    {"/libjemalloc.so", "tiny-alignment, waste, errno-on-failure, posix-memalign-errno, memalign-rounding, "
                        "zero-size-alignment"},
};

/* Found at run time, which also keeps the compiler from reasoning about the calls. */
static struct {
    void *(*malloc)(size_t);
    void (*free)(void *);
    size_t (*malloc_usable_size)(void *);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*reallocarray)(void *, size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    void *(*memalign)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    int (*malloc_trim)(size_t);
    void (*free_sized)(void *, size_t);
    void (*free_aligned_sized)(void *, size_t, size_t);
} library;

static void *call_malloc(void *unused, size_t size) {
    (void)unused;
    return library.malloc(size);
}

static void call_free(void *unused, void *block) {
    (void)unused;
    library.free(block);
}

static size_t call_malloc_usable_size(void *unused, void *block) {
    (void)unused;
    return library.malloc_usable_size(block);
}

static void *call_calloc(void *unused, size_t count, size_t size) {
    (void)unused;
    return library.calloc(count, size);
}

static void *call_realloc(void *unused, void *block, size_t size) {
    (void)unused;
    return library.realloc(block, size);
}

static void *call_reallocarray(void *unused, void *block, size_t count, size_t size) {
    (void)unused;
    return library.reallocarray(block, count, size);
}

static void *call_aligned_alloc(void *unused, size_t alignment, size_t size) {
    (void)unused;
    return library.aligned_alloc(alignment, size);
}

static void *call_memalign(void *unused, size_t alignment, size_t size) {
    (void)unused;
    return library.memalign(alignment, size);
}

static int call_posix_memalign(void *unused, void **block, size_t alignment, size_t size) {
    (void)unused;
    return library.posix_memalign(block, alignment, size);
}

static void call_malloc_trim(void *unused) {
    (void)unused;
    library.malloc_trim(0);
}

static void call_free_sized(void *unused, void *block, size_t size) {
    (void)unused;
    library.free_sized(block, size);
}

static void call_free_aligned_sized(void *unused, void *block, size_t alignment, size_t size) {
    (void)unused;
    library.free_aligned_sized(block, alignment, size);
}

static const char *file_defining(const char *name) {
    Dl_info info;
    return dladdr(dlsym(RTLD_DEFAULT, name), &info) != 0 ? info.dli_fname : "";
}

/* A function that the library lacks would come from glibc, which knows nothing of its blocks. */
static bool find(const char *name, void *function_pointer) {
    void *function = dlsym(RTLD_DEFAULT, name);
    memcpy(function_pointer, &function, sizeof function);
    return strcmp(file_defining(name), file_defining("malloc")) == 0;
}

#define FIND(name) (find(#name, &library.name) ? call_##name : NULL)

static unsigned allowed_differences(const char *file) {
    const char *names = getenv("FUZZ_ALLOW");
    unsigned differences = differences_parse(names != NULL ? names : "");
    for (size_t i = 0; i < sizeof known_allocators / sizeof *known_allocators; i++) {
        if (strstr(file, known_allocators[i].file_name) != NULL) {
            (void)fprintf(stderr, "known differences: %s\n", known_allocators[i].differences);
            differences |= differences_parse(known_allocators[i].differences);
        }
    }
    return differences;
}

static struct model_allocator allocator;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc;
    (void)argv;
    const char *file = file_defining("malloc");
    const char *preload = getenv("LD_PRELOAD");
    if (preload != NULL && preload[0] != '\0' && strstr(file, "/libc.so") != NULL &&
        strstr(preload, "libc.so") == NULL) {
        (void)fprintf(stderr, "%s did not load, or does not define malloc\n", preload);
        exit(2);
    }
    (void)fprintf(stderr, "allocator: %s\n", file);
    allocator = (struct model_allocator){
        .malloc = FIND(malloc),
        .free = FIND(free),
        .usable_size = FIND(malloc_usable_size),
        .calloc = FIND(calloc),
        .realloc = FIND(realloc),
        .reallocarray = FIND(reallocarray),
        .aligned_alloc = FIND(aligned_alloc),
        .memalign = FIND(memalign),
        .posix_memalign = FIND(posix_memalign),
        .trim = FIND(malloc_trim),
        .free_sized = FIND(free_sized),
        .free_aligned_sized = FIND(free_aligned_sized),
        .max_size_bytes = (size_t)40 << 20,
        .max_alignment_bytes = (size_t)64 << 20,
        .max_live_bytes = (size_t)128 << 20,
        .differences = allowed_differences(file),
    };
    if (allocator.free == NULL || allocator.usable_size == NULL) {
        (void)fprintf(stderr, "%s must define free and malloc_usable_size\n", file);
        exit(2);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    static struct model model;
    struct fuzz_input input = fuzz_open(data, size_bytes);
    model_init(&model, &allocator);
    for (struct fuzz_op op; fuzz_next(&input, &op);) {
        model_step(&model, &op);
    }
    model_free_all(&model);
    return 0;
}
