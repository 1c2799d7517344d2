#include "fuzz/api/observe/scene.h"

#include "allocator/request.h"

#include <string.h>

#define SMALL_ARENA_BYTES MIB

static struct scene scene;

static bool copy_from_scene(struct remote *remote, void *to, const void *address, size_t size_bytes) {
    (void)remote;
    uintptr_t start = (uintptr_t)address, end = start + size_bytes;
    const struct live_range *range =
        end > start ? live_set_find(&scene.fake.mappings, start, size_bytes) : NULL;
    bool is_mapped = range && range->start <= start && end <= range->end;
    bool is_static = start >= (uintptr_t)&scene.image && start < end && end <= (uintptr_t)&scene.fake;
    if (!is_mapped && !is_static)
        return false;
    memcpy(to, address, size_bytes);
    return !scene.tamper || scene.tamper(to, size_bytes);
}

static void build_image(void) {
    __typeof__(scene.image) *image = &scene.image;
    image->header = (ElfW(Ehdr)){.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                                 .e_phoff = sizeof image->header,
                                 .e_phnum = 2};
    image->segments[0] = (ElfW(Phdr)){.p_type = PT_LOAD, .p_vaddr = 0x400000};
    image->segments[1] =
        (ElfW(Phdr)){.p_type = PT_NOTE,
                     .p_vaddr = 0x400000 + offsetof(__typeof__(*image), other_note),
                     .p_filesz = (size_t)((char *)(&image->distance + 1) - (char *)&image->other_note)};
    image->note = (ElfW(Nhdr)){sizeof BEACON_NOTE_NAME, sizeof image->distance, 1};
    memcpy(image->note_name, BEACON_NOTE_NAME, sizeof BEACON_NOTE_NAME);
    image->distance = (int32_t)((char *)&image->beacon - (char *)&image->distance);
    image->beacon = (struct beacon){BH_VERSION,      BEACON_LAYOUT,   &scene.instance,
                                    &scene.registry, &scene.profiler, image->bin_sizes};
    memcpy(image->bin_sizes, bin_sizes, sizeof bin_sizes);
}

/* Two threads' worth of blocks, of which two in three are freed again. One of the threads has ended. */
static void use_heap(struct instance *instance, size_t max_bytes) {
    for (unsigned thread = 0; thread < 2; thread++) {
        struct caller caller = {instance, caches_attach(&instance->caches), "scene", NULL};
        void *blocks[150];
        for (size_t i = 0; i < ARRAY_COUNT(blocks); i++) {
            size_t size_bytes = i % 50 == 0 ? max_bytes >> i / 50 : 1 + i * i * 7 % (i % 4 ? 900 : 9000);
            blocks[i] = request_alloc(&caller,
                                      (struct request){.size_bytes = size_bytes, .alignment = MIN_ALIGNMENT});
        }
        for (size_t i = 0; i < ARRAY_COUNT(blocks); i++)
            if (blocks[i] && i % 3 && i != 50)
                request_free(&caller, blocks[i]);
        if (thread && caller.cache)
            caches_detach(&instance->caches, caller.cache);
    }
}

static void *map(size_t size_bytes) {
    return scene.fake.os.map(&scene.fake.os, NULL, round_up(size_bytes, PAGE_BYTES), PAGE_BYTES);
}

static void build_heaps(void) {
    struct os *os = &scene.fake.os;
    instance_init(&scene.instance, os, SMALL_ARENA_BYTES);
    use_heap(&scene.instance, SMALL_ARENA_BYTES / 2);
    for (size_t i = 0; i < SCENE_LISTED_COUNT; i++) {
        struct bh_heap *heap = scene.listed[i] = map(sizeof *heap);
        if (i)
            instance_init_in_memory(&heap->instance, os, map(SMALL_ARENA_BYTES), SMALL_ARENA_BYTES);
        else
            instance_init(&heap->instance, os, SMALL_ARENA_BYTES);
        use_heap(&heap->instance, 100 * KIB);
        strcpy(heap->name, "<a \"heap\">\n");
        heap->number = SCENE_LISTED_COUNT - i;
        heap->previous = i ? scene.listed[i - 1] : NULL;
        *(i ? &heap->previous->next : &scene.registry.first) = heap;
    }
}

static void build_profile(void) {
    lock_init(&scene.profiler.lock, &scene.fake.os);
    profiler_init(&scene.profiler);
    lock_acquire(&scene.profiler.lock);
    for (uintptr_t i = 1; i <= SCENE_SAMPLE_COUNT; i++)
        profiler_add(&scene.profiler, (void *)(i * PAGE_BYTES), BIN_RUN, i, MIB,
                     &(struct call_stack){2, {(void *)i, (void *)0xabcdef}});
    lock_release(&scene.profiler.lock);
}

struct scene *scene_get(void) {
    if (!scene.remote.copy) {
        scene.remote = remote_make(copy_from_scene);
        fake_os_init(&scene.fake, PAGE_BYTES);
        build_image();
        build_heaps();
        build_profile();
    }
    return &scene;
}
