/* Operations on one pool of each kind. */
#include "fuzz/api/pools/shadow.h"

#include <errno.h>
#include <string.h>

enum kind { SGI, FIXED, SET, KIND_COUNT };
enum { SET_POOL_COUNT = 3 };

static struct subject {
    void *pool;
    size_t class_count;
    struct bh_pool_options options[SET_POOL_COUNT]; /* In order of size. */
    size_t live_counts[SET_POOL_COUNT + 1];
} subjects[KIND_COUNT];

#define CALL(subject, verb)                                                                                  \
    ((subject) == &subjects[SGI]     ? bh_sgi_##verb((subject)->pool)                                        \
     : (subject) == &subjects[FIXED] ? bh_pool_##verb((subject)->pool)                                       \
                                     : bh_pool_set_##verb((subject)->pool))

static struct subject *subject_of(const struct fuzz_op *op) {
    return &subjects[op->slot % KIND_COUNT];
}

static size_t class_of(const struct subject *subject, size_t size_bytes) {
    size_t index = 0;
    while (index < subject->class_count && round_up(subject->options[index].size_bytes, 8) < size_bytes)
        index++;
    return index;
}

static size_t sgi_alignment(size_t size_bytes) {
    return size_bytes > BH_SGI_MAX_BYTES || round_up(max_size(size_bytes, 1), 8) % 16 == 0 ? 16 : 8;
}

static void destroy(struct subject *subject) {
    shadow_remove_since(subject, 0);
    const char *broken = subject->pool ? CALL(subject, check) : NULL;
    FUZZ_CHECK(!broken, "invariant", "%s", broken);
    CALL(subject, destroy);
    *subject = (struct subject){0};
}

static void create(void *state, const struct fuzz_op *op) {
    (void)state;
    struct subject *subject = subject_of(op);
    destroy(subject);
    bool single_threaded = op->variant & 1, checked = op->variant % 16 >= 14 || shadow.is_debugged;
    size_t size_bytes = 1 + fuzz_size(op, op->variant & 16 ? 300 : 9000);
    subject->class_count = subject == &subjects[SET] ? SET_POOL_COUNT : subject == &subjects[FIXED];
    for (size_t i = 0; i < subject->class_count; i++, size_bytes = 2 * size_bytes + 8) {
        enum bh_when_empty when_empty = (op->variant / 32 + i) % 3;
        size_t count = when_empty || op->variant & 2 ? 1 + fuzz_count(op) / (1 + size_bytes / KIB) : 0;
        subject->options[i] = (struct bh_pool_options){
            size_bytes, bit_of((op->slot / 8 + i) % 9), count, when_empty, 2, single_threaded, checked};
        FUZZ_TRACE("pool: %zu of %zu bytes, when empty %d", count, size_bytes, when_empty);
    }
    FUZZ_TRACE("create kind %d, single-threaded %d, checked %d", op->slot % KIND_COUNT, single_threaded,
               checked);
    shadow_begin_call(0);
    if (subject == &subjects[SGI])
        subject->pool = bh_sgi_create(shadow.heap, &(struct bh_sgi_options){single_threaded, checked});
    else if (subject == &subjects[FIXED])
        subject->pool = bh_pool_create(shadow.heap, subject->options);
    else
        subject->pool = bh_pool_set_create(shadow.heap, subject->options, SET_POOL_COUNT);
    if (!subject->pool)
        shadow_check_failure(false);
}

static bool alloc_counted(struct subject *subject, size_t size_bytes) {
    size_t index = class_of(subject, size_bytes), live_count = subject->live_counts[index];
    const struct bh_pool_options *options = &subject->options[min_size(index, subject->class_count - 1)];
    bool is_reserved = index < subject->class_count && live_count < options->count;
    bool must_fail = options->when_empty == BH_EMPTY_FAIL && !is_reserved;
    size_t call_count = shadow.fake.call_count;
    void *block = subject == &subjects[SET] ? bh_pool_set_alloc(subject->pool, size_bytes)
                                            : bh_pool_alloc(subject->pool);
    FUZZ_CHECK(!block || !must_fail, "past-the-count", "%zu blocks were live", live_count);
    FUZZ_CHECK(!is_reserved || options->checked ||
                   (block && (subject == &subjects[SET] || call_count == shadow.fake.call_count)),
               "count-not-kept", "%zu blocks of %zu were live", live_count, options->count);
    if (!block) {
        shadow_check_failure(must_fail);
        return false;
    }
    subject->live_counts[index]++;
    shadow_add(subject, block, size_bytes, max_size(options->alignment, 8));
    return true;
}

static bool alloc_sgi(size_t size_bytes) {
    void *block = bh_sgi_alloc(subjects[SGI].pool, size_bytes);
    if (block)
        shadow_add(&subjects[SGI], block, size_bytes, sgi_alignment(size_bytes));
    else
        shadow_check_failure(false);
    return block;
}

static size_t size_of(const struct subject *subject, const struct fuzz_op *op) {
    if (subject == &subjects[FIXED])
        return subject->options->size_bytes;
    return fuzz_size(op, op->variant % 8 == 7        ? 300 * KIB
                         : subject == &subjects[SGI] ? 136
                                                     : subject->options[2].size_bytes);
}

static void alloc(void *state, const struct fuzz_op *op) {
    struct subject *subject = subject_of(op);
    if (!subject->pool)
        create(state, op);
    size_t size_bytes = size_of(subject, op);
    for (size_t left = fuzz_count(op); subject->pool && left && shadow_begin_call(size_bytes); left--) {
        FUZZ_TRACE("alloc(kind %d, %zu)", op->slot % KIND_COUNT, size_bytes);
        if (!(subject == &subjects[SGI] ? alloc_sgi(size_bytes) : alloc_counted(subject, size_bytes)))
            break;
    }
}

static void free_block(struct subject *subject, void *block, size_t size_bytes) {
    FUZZ_TRACE("free(%p)", block);
    if (subject == &subjects[SGI])
        bh_sgi_free(subject->pool, block, size_bytes);
    else if (subject == &subjects[FIXED])
        bh_pool_free(subject->pool, block);
    else
        bh_pool_set_free(subject->pool, block);
}

static void free_at(struct subject *subject, size_t position) {
    struct contents block = shadow_remove(position).contents;
    subject->live_counts[class_of(subject, block.size_bytes)]--;
    shadow_begin_call(0);
    free_block(subject, block.start, block.size_bytes);
    FUZZ_CHECK(errno == EDOM, "errno-kept", "errno became %d", errno);
}

static void free_some(void *state, const struct fuzz_op *op) {
    (void)state;
    size_t left = fuzz_count(op), stride = 1 + op->variant % 4;
    for (size_t position = shadow.block_count * (256 - op->multiple) / 256; left && position >= stride;)
        if (shadow.blocks[position -= stride].owner == subject_of(op)) {
            free_at(subject_of(op), position);
            left--;
        }
}

static void resize(void *state, const struct fuzz_op *op) {
    (void)state;
    struct subject *subject = &subjects[SGI];
    size_t position = shadow.block_count * op->slot / 256, size_bytes = 1 + size_of(subject, op);
    while (position < shadow.block_count && shadow.blocks[position].owner != subject)
        position++;
    if (position == shadow.block_count || !shadow_begin_call(size_bytes))
        return;
    struct contents old = shadow_remove(position).contents;
    FUZZ_TRACE("realloc(%p, %zu, %zu)", (void *)old.start, old.size_bytes, size_bytes);
    unsigned char *block = bh_sgi_realloc(subject->pool, old.start, old.size_bytes, size_bytes);
    bool is_same_class =
        size_bytes <= BH_SGI_MAX_BYTES && round_up(max_size(old.size_bytes, 1), 8) == round_up(size_bytes, 8);
    FUZZ_CHECK(!is_same_class || block == old.start, "moved-in-class", "it gave %p", (void *)block);
    if (!block) {
        shadow_check_failure(false);
        block = old.start;
        size_bytes = old.size_bytes;
    }
    contents_check(&old, block, min_size(old.size_bytes, size_bytes));
    shadow_add(subject, block, size_bytes, sgi_alignment(size_bytes));
}

static void trim(void *state, const struct fuzz_op *op) {
    (void)state;
    struct subject *subject = subject_of(op);
    if (!subject->pool)
        return;
    bool empties = op->variant % 2, has_count = false;
    for (size_t position = shadow.block_count; empties && position--;)
        if (shadow.blocks[position].owner == subject)
            free_at(subject, position);
    FUZZ_TRACE("trim(kind %d)", op->slot % KIND_COUNT);
    size_t before_bytes = CALL(subject, held_bytes);
    bool has_trimmed = CALL(subject, trim);
    size_t held_bytes = CALL(subject, held_bytes);
    FUZZ_CHECK(has_trimmed == (held_bytes < before_bytes), "trim-result", "%zu became %zu", before_bytes,
               held_bytes);
    for (size_t i = 0; i < subject->class_count; i++)
        has_count |= subject->options[i].count > 0;
    FUZZ_CHECK(!empties || has_count || !held_bytes, "lost-block", "an empty pool holds %zu bytes",
               held_bytes);
    const char *broken = CALL(subject, check);
    FUZZ_CHECK(!broken, "invariant", "%s", broken);
}

static void release(void *state, const struct fuzz_op *op) {
    (void)state, (void)op;
    if (!subjects[SGI].pool)
        return;
    FUZZ_TRACE("release");
    shadow_remove_since(&subjects[SGI], 0);
    bh_sgi_release(subjects[SGI].pool);
    FUZZ_CHECK(!bh_sgi_held_bytes(subjects[SGI].pool), "lost-block", "a released pool holds memory");
}

const struct fuzz_operation pool_operations[] = {
    {"pool alloc", 70, alloc},
    {"pool free", 50, free_some},
    {"pool realloc", 20, resize},
    {"pool trim", 10, trim},
    {"pool create", 8, create},
    {"pool release", 2, release},
    {0},
};

void destroy_pools(void) {
    for (struct subject *subject = subjects; subject < subjects + KIND_COUNT; subject++)
        destroy(subject);
}

struct wrong_free {
    struct subject *subject;
    void *block;
    size_t size_bytes;
};

static void free_wrongly(void *argument) {
    struct wrong_free *wrong = argument;
    free_block(wrong->subject, wrong->block, wrong->size_bytes);
}

static void alloc_again(void *pool) {
    FUZZ_CHECK(bh_pool_alloc(pool) || shadow.is_limited, "needless-failure", "nothing was short");
}

bool commit_pool_mistake(unsigned choice) {
    static _Alignas(16) char foreign[16];
    size_t position = shadow.block_count;
    struct subject *subject = &subjects[choice % KIND_COUNT];
    while (position && shadow.blocks[position - 1].owner != subject)
        position--;
    if (!position--)
        return false;
    struct contents block = shadow.blocks[position].contents;
    struct wrong_free wrong = {subject, block.start, block.size_bytes};
    const char *name, *line = NULL;
    switch (choice / KIND_COUNT % 5) {
    case 0:
        name = "double free";
        free_at(subject, position);
        break;
    case 1:
        name = "interior pointer";
        wrong.block = block.start + 1;
        break;
    case 2:
        name = "foreign pointer";
        wrong.block = foreign;
        break;
    case 3:
        name = "wrong heap or pool";
        if (!(wrong.block = bh_heap_malloc(shadow.heap, block.size_bytes)))
            return false;
        break;
    default:
        if (subject == &subjects[SGI]) {
            name = "wrong size";
            wrong.size_bytes += BH_SGI_MAX_BYTES + 1;
            break;
        }
        if (subject != &subjects[FIXED] || subject->options->checked ||
            subject->options->when_empty == BH_EMPTY_USE_HEAP)
            return false;
        name = "write after free";
        free_at(subject, position);
        block.start[choice % 8] ^= 1;
        line = fake_os_catch(&shadow.fake, alloc_again, subject->pool);
        FUZZ_CHECK(line, "mistake-missed", "%s", name);
    }
    if (!line)
        line = fake_os_catch(&shadow.fake, free_wrongly, &wrong);
    FUZZ_CHECK(line, "mistake-missed", "%s", name);
    FUZZ_CHECK(strstr(line, name), "wrong-diagnosis", "a %s was called: %s", name, line);
    for (subject = subjects; subject < subjects + KIND_COUNT; subject++) {
        shadow_remove_since(subject, 0);
        *subject = (struct subject){0};
    }
    return true;
}
