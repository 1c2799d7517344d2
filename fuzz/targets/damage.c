/* The heap target, with records that flip one bit of the heap's own tables for a moment.
 *
 * The other targets rely on the layers' check functions. This one shows that those can fail, and that they
 * survive what they are there to find.
 */
#include "fuzz/harness/report.h"
#include "fuzz/harness/subject_ops.h"
#include "fuzz/harness/target.h"

enum { DAMAGE_BUDGET = 8 };

struct spot {
    const char *name;
    const volatile void *table; /* NULL if this heap has none. */
    size_t bit;
    bool must_be_noticed; /* Otherwise the flip may give another state that is sound. */
};

#define BIT_OF(table, bit, must_be_noticed) ((struct spot){#table, table, bit, must_be_noticed})
#define COUNTER(field) BIT_OF(&(field), op->count % 4U, true)
#define CHOOSE_FROM(spots) spots[op->variant % ARRAY_COUNT(spots)]

static size_t damages_left;

static struct spot in_zone(struct zone *zone, const struct fuzz_op *op) {
    struct huge *huge = &subject.instance.heap.huge;
    const struct spot spots[] = {
        COUNTER(zone->buddy.used_page_count),
        COUNTER(zone->buddy.dirty_page_count),
        COUNTER(zone->buddy.section_count),
        COUNTER(zone->buddy.free_block_counts[op->scale % ORDER_COUNT]),
        COUNTER(zone->slabs.page_counts[FIRST_SLAB_BIN + op->scale % (FIRST_FIT_BIN - FIRST_SLAB_BIN)]),
        COUNTER(zone->slabs.empty_count),
        COUNTER(zone->slabs.sparse_count),
        COUNTER(zone->fit.hole_page_count),
        COUNTER(zone->out_counts[FIRST_SLAB_BIN + op->scale % (BIN_RUN - FIRST_SLAB_BIN)]),
        COUNTER(zone->internal_page_count),
        COUNTER(huge->live_bytes),
        COUNTER(huge->spare_bytes),
        BIT_OF(huge->count > 1 ? &huge->blocks[0].start : NULL, 60, true),
    };
    return CHOOSE_FROM(spots);
}

static struct spot in_index(const struct index *index, size_t unit, const struct fuzz_op *op) {
    unsigned key = 1 + op->scale % (KEY_COUNT - 1);
    bool is_listed = index->groups.keys & bit_of(key);
    const struct spot spots[] = {
        BIT_OF(&index->keys[unit], op->count % 6U, false),
        BIT_OF(&index->groups.keys, key, true),
        BIT_OF(&index->arenas->words[index->arena_number / 64][key], index->arena_number % 64, is_listed),
    };
    return spots[op->multiple % ARRAY_COUNT(spots)];
}

/* At or near a live block, where the tables have something to say. */
static struct spot in_arena(struct arena *arena, size_t offset, const struct fuzz_op *op) {
    size_t page = offset / PAGE_BYTES, granule = offset / FIT_GRANULE_BYTES;
    unsigned order = op->scale % 8, bin = PEEK(arena->bins[page * CELLS_PER_PAGE]);
    bool is_slab = bin != BIN_NONE && bin < FIRST_FIT_BIN, is_free = bitmap_test(arena->free_pages, page);
    const struct spot spots[] = {
        COUNTER(arena->free_page_count),
        COUNTER(arena->free_block_counts[order]),
        COUNTER(arena->hole_page_count),
        BIT_OF(&arena->zone, 4, true),
        BIT_OF(arena->free_area[order], page >> order, true),
        BIT_OF(arena->free_pages, page, true),
        BIT_OF(arena->dirty.bits, page, true),
        BIT_OF(arena->dirty.full_words, page / 64, true),
        BIT_OF(arena->written_pages, page, is_free && !bitmap_test(arena->dirty.bits, page)),
        BIT_OF(arena->holes.bits, granule, true),
        BIT_OF(arena->starts, offset / MIN_ALIGNMENT, is_slab || is_free),
        BIT_OF(&arena->bins[offset / CELL_BYTES], 0, is_slab || is_free),
        BIT_OF(&arena->descriptors[page], op->count % 32U, is_slab || is_free),
        BIT_OF(&arena->sections_in_use[0], page / SECTION_PAGES, true),
        BIT_OF(&arena->zone->buddy.group.by_order.words[arena->number / 64][order], arena->number % 64, true),
        in_index(&arena->slabs, page, op),
        in_index(&arena->dirty.index, page, op),
        in_index(&arena->holes.index, offset / CELL_BYTES, op),
    };
    return CHOOSE_FROM(spots);
}

/* A flip in the top block's address may lead to a sound list of the same length in another place. */
static struct spot in_list(_Atomic free_list *list, unsigned bit) {
    return BIT_OF(list, bit, !PEEK(*list) || (uintptr_t)free_list_top(bit_of(bit)) < MIN_ALIGNMENT);
}

static struct spot in_cache(struct cache *cache, const struct fuzz_op *op) {
    unsigned bin = FIRST_SLAB_BIN + op->scale % (BIN_RUN - FIRST_SLAB_BIN);
    _Atomic free_list *list = &cache->lists[bin];
    for (unsigned other = BIN_RUN; --other > bin && !PEEK(*list);)
        list = &cache->lists[other];
    const struct spot spots[] = {
        COUNTER(cache->limits[bin]),
        COUNTER(cache->limited_bytes),
        in_list(list, op->count % 64U),
        in_list(&cache->stocks[1][bin % STOCKED_BIN_COUNT], op->count % 64U),
        BIT_OF(free_list_top(PEEK(*list)), op->count % 128U, true),
    };
    return CHOOSE_FROM(spots);
}

static struct spot choose_spot(struct cache *cache, const struct fuzz_op *op) {
    const struct live_set *live = &subject.model.live;
    if (op->code % 4 == 0 && cache)
        return in_cache(cache, op);
    char *block = live->count ? (char *)live->ranges[live->count * op->slot / 256].start : NULL;
    if (block && op->nudge & 16)
        block += fuzz_size(op, 256 * KIB);
    struct arena *arena = space_find_arena(&subject.instance.heap.space, block);
    if (op->code % 4 == 1 || !arena)
        return in_zone(subject.instance.heap.zones[0], op);
    return in_arena(arena, arena_offset(arena, block), op);
}

static void flip(struct spot spot) {
    ((volatile unsigned char *)spot.table)[spot.bit / 8] ^= (unsigned char)(1 << spot.bit % 8);
}

static void *damage(void *thread_state) {
    struct subject_thread *thread = thread_state;
    struct spot spot = choose_spot(thread->cache, &thread->op);
    if (!spot.table)
        return NULL;
    fuzz_begin(spot.name);
    flip(spot);
    FUZZ_TRACE("flip bit %zu of %s", spot.bit, spot.name);
    const char *broken = instance_check(&subject.instance, thread->cache);
    FUZZ_CHECK(broken || !spot.must_be_noticed, "damage-unnoticed", "bit %zu", spot.bit);
    flip(spot);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct fuzz_input input = fuzz_open(data, size_bytes);
    if (!subject_open(input.setup, false))
        return 0;
    damages_left = DAMAGE_BUDGET;
    for (struct fuzz_op op; fuzz_next(&input, &op);) {
        if (!subject_is_own_code(op.code)) {
            subject_step(&op, ALL_STEPS);
        } else if (damages_left) {
            damages_left--;
            subject_run_alone(subject_thread_for(&op), &op, damage);
        }
    }
    fake_os_destroy(&subject.fake);
    return 0;
}
