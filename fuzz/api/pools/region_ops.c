/* Operations on a tree of regions.
 *
 * What a release must end is worked out beforehand from serial numbers, and compared with the cleanups that
 * then run.
 */
#include "fuzz/api/pools/shadow.h"

enum { NODE_COUNT = 6, MARK_MAX_COUNT = 4, CLEANUP_MAX_COUNT = 32 };

static struct node {
    bh_region *region;
    const struct node *parent;
    uint64_t serial;
    size_t mark_count, cleanup_count;
    struct bh_region_mark marks[MARK_MAX_COUNT];
    uint64_t mark_serials[MARK_MAX_COUNT], cleanup_serials[CLEANUP_MAX_COUNT];
} nodes[NODE_COUNT];

/* The serials of the cleanups that are due, in their order. */
static uint64_t due[NODE_COUNT * CLEANUP_MAX_COUNT];
static size_t due_count, run_count;

static void cleanup(void *serial) {
    FUZZ_CHECK(run_count < due_count && due[run_count] == (uintptr_t)serial, "cleanup-order",
               "cleanup %zu ran out of turn", (size_t)serial);
    run_count++;
}

static void forget_since(struct node *node, uint64_t serial) {
    shadow_remove_since(node, serial);
    while (node->mark_count && node->mark_serials[node->mark_count - 1] > serial)
        node->mark_count--;
    for (;;) {
        struct node *child = NULL;
        uint64_t newest = node->cleanup_count ? node->cleanup_serials[node->cleanup_count - 1] : 0;
        for (struct node *other = nodes; other < nodes + NODE_COUNT; other++)
            if (other->parent == node && other->serial > newest)
                newest = (child = other)->serial;
        if (newest <= serial)
            return;
        if (child) {
            forget_since(child, 0);
            *child = (struct node){0};
        } else {
            due[due_count++] = node->cleanup_serials[--node->cleanup_count];
        }
    }
}

static void check_cleanups_ran(void) {
    FUZZ_CHECK(run_count == due_count, "cleanup-missed", "%zu of %zu ran", run_count, due_count);
    run_count = due_count = 0;
}

static void destroy(struct node *node) {
    forget_since(node, 0);
    bh_region_destroy(node->region);
    *node = (struct node){0};
    check_cleanups_ran();
}

/* Makes the region if need be. NULL if that fails. */
static struct node *node_of(const struct fuzz_op *op) {
    struct node *node = &nodes[op->slot % NODE_COUNT], *parent = &nodes[op->slot / NODE_COUNT % NODE_COUNT];
    FUZZ_TRACE("on region %d:", op->slot % NODE_COUNT);
    if (node->region)
        return node;
    shadow_begin_call(0);
    bh_region *region =
        parent->region ? bh_region_create_child(parent->region)
                       : bh_region_create(shadow.heap, &(struct bh_region_options){op->variant % 4 * 40000});
    if (!region) {
        shadow_check_failure(false);
        return NULL;
    }
    *node = (struct node){region, parent->region ? parent : NULL, .serial = ++shadow.last_serial};
    return node;
}

static void alloc(void *state, const struct fuzz_op *op) {
    (void)state;
    struct node *node = node_of(op);
    size_t size_bytes = fuzz_size(op, op->variant & 4 ? 600 * KIB : 2 * KIB),
           alignment = bit_of(op->variant / 8 % 14);
    for (size_t left = 1 + fuzz_count(op) / 4; node && left && shadow_begin_call(size_bytes); left--) {
        FUZZ_TRACE("alloc(%zu), variant %d", size_bytes, op->variant);
        void *block = op->variant % 4 == 2   ? bh_region_calloc(node->region, 1, size_bytes)
                      : op->variant % 4 == 3 ? bh_region_aligned_alloc(node->region, alignment, size_bytes)
                                             : bh_region_alloc(node->region, size_bytes);
        if (!block) {
            shadow_check_failure(false);
            return;
        }
        if (op->variant % 4 == 2)
            contents_check_zero(block, size_bytes);
        shadow_add(node, block, size_bytes, op->variant % 4 == 3 ? max_size(alignment, 16) : 16);
    }
}

static void add_cleanup(void *state, const struct fuzz_op *op) {
    (void)state;
    struct node *node = node_of(op);
    if (!node || node->cleanup_count == CLEANUP_MAX_COUNT)
        return;
    FUZZ_TRACE("add_cleanup");
    shadow_begin_call(0);
    if (bh_region_add_cleanup(node->region, cleanup, (void *)(uintptr_t)++shadow.last_serial) == 0)
        node->cleanup_serials[node->cleanup_count++] = shadow.last_serial;
    else
        shadow_check_failure(false);
}

static void mark(void *state, const struct fuzz_op *op) {
    (void)state;
    struct node *node = node_of(op);
    if (!node || node->mark_count == MARK_MAX_COUNT)
        return;
    FUZZ_TRACE("get_mark");
    node->marks[node->mark_count] = bh_region_get_mark(node->region);
    node->mark_serials[node->mark_count++] = ++shadow.last_serial;
}

static void release(void *state, const struct fuzz_op *op) {
    (void)state;
    struct node *node = node_of(op);
    if (!node)
        return;
    if (op->variant % 8 == 7) {
        FUZZ_TRACE("destroy");
        destroy(node);
    } else if (op->variant % 8 == 6 || !node->mark_count) {
        FUZZ_TRACE("reset");
        forget_since(node, 0);
        bh_region_reset(node->region);
    } else {
        size_t chosen = op->multiple % node->mark_count;
        FUZZ_TRACE("rewind(mark %zu)", chosen);
        forget_since(node, node->mark_serials[chosen]);
        FUZZ_CHECK(bh_region_rewind(node->region, node->marks[chosen]) == 0, "mark-refused", "it was good");
    }
    check_cleanups_ran();
}

const struct fuzz_operation region_operations[] = {
    {"region alloc", 36, alloc},
    {"region cleanup", 12, add_cleanup},
    {"region mark", 14, mark},
    {"region release", 18, release},
    {0},
};

void destroy_regions(void) {
    for (struct node *node = nodes; node < nodes + NODE_COUNT; node++)
        destroy(node);
}
