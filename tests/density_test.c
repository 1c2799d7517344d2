#include "allocator/density.h"

#include "tests/fixture.h"

#define BLOCK_BYTES (8 * MIB)

static struct density density;
static char *block;

static void reset(void) {
    reset_os(PAGE_BYTES);
    density = (struct density){0};
    block = fake.os.map(&fake.os, NULL, BLOCK_BYTES, PAGE_BYTES);
}

static bool earns_huge_pages(bool is_dense, size_t watched_bytes) {
    fake.memory_looks_dense = is_dense;
    density_watch(&density, block, watched_bytes);
    return density_spend(&density, &fake.os, HUGE_PAGE_BYTES);
}

TEST(credit_is_earned_by_dense_use_and_lost_by_sparse_use) {
    reset();
    CU_ASSERT(!density_spend(&density, &fake.os, HUGE_PAGE_BYTES));
    CU_ASSERT(!earns_huge_pages(false, BLOCK_BYTES));
    CU_ASSERT(earns_huge_pages(true, BLOCK_BYTES));
    CU_ASSERT(!earns_huge_pages(false, BLOCK_BYTES));
}

TEST(credit_runs_out) {
    reset();
    ASSERT(earns_huge_pages(true, BLOCK_BYTES));
    for (size_t spent_bytes = 0; density_spend(&density, &fake.os, MIB); spent_bytes += MIB)
        ASSERT(spent_bytes < 1024 * MIB);
}

TEST(small_samples_add_up) {
    reset();
    size_t count = 0;
    while (!earns_huge_pages(true, 4 * PAGE_BYTES))
        ASSERT(++count < 1000);
    CU_ASSERT(count > 0);
}

/* The fake os stops a look at memory that is not mapped. */
TEST(judged_memory_is_not_looked_at_again) {
    reset();
    fake.memory_looks_dense = true;
    density_watch(&density, block, BLOCK_BYTES);
    density_judge(&density, &fake.os);
    fake.os.unmap(&fake.os, block, BLOCK_BYTES);
    CU_ASSERT(density_spend(&density, &fake.os, HUGE_PAGE_BYTES));
}
