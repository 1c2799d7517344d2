#include "fuzz/fake_os.h"

#include <signal.h>

#include "tests/support/test.h"

#define PAGE (16 * KIB)

static struct fake_os fake;
static struct os *const os = &fake.os;

static char *start_with_pages(size_t page_count) {
    fake_os_init(&fake, PAGE);
    return os->map(os, NULL, page_count * PAGE, 32 * MIB);
}

TEST(only_the_nth_call_fails) {
    CU_ASSERT((uintptr_t)start_with_pages(1) % (32 * MIB) == 0);
    fake_os_fail(&fake, FAKE_MAP, 2, 1);
    CU_ASSERT(os->fence_all_threads(os));
    for (int call = 1; call <= 4; call++)
        CU_ASSERT((os->map(os, NULL, PAGE, PAGE) == NULL) == (call == 3));
    CU_ASSERT(fake.fault_count == 1 && fake.mappings.total_bytes == 4 * PAGE);
    fake.mapped_limit_bytes = 5 * PAGE;
    CU_ASSERT(!os->map(os, NULL, 2 * PAGE, PAGE) && os->map(os, NULL, PAGE, PAGE));
    CU_ASSERT(fake.refusal_count == 2);
    fake_os_destroy(&fake);
}

TEST(writes_are_resident_until_purged) {
    volatile char *start = start_with_pages(4);
    start[0] = start[2 * PAGE] = 1;
    CU_ASSERT(start[PAGE] == 0 && fake_os_resident_bytes(&fake) == 8 * KIB);
    CU_ASSERT(os->purge(os, (char *)start, PAGE));
    CU_ASSERT(start[0] == 0 && fake_os_resident_bytes(&fake) == 4 * KIB);
    fake_os_destroy(&fake);
}

TEST(remap_keeps_contents) {
    char *start = start_with_pages(1);
    start[5] = 7;
    CU_ASSERT(os->remap(os, start, PAGE, 3 * PAGE) == start);
    fake.remap_always_moves = true;
    char *moved = os->remap(os, start, 3 * PAGE, 4 * PAGE);
    CU_ASSERT(moved != start && moved[5] == 7 && moved[4 * PAGE - 1] == 0);
    CU_ASSERT(os->remap(os, moved, 4 * PAGE, PAGE) == moved && fake.mappings.total_bytes == PAGE);
    fake_os_destroy(&fake);
}

static void purge_first_page(void *start) {
    os->purge(os, start, PAGE);
}

static void write_byte(void *start) {
    *(volatile char *)start = 1;
}

TEST(misuse_is_a_finding) {
    static struct live_set live;
    char *start = start_with_pages(2);
    fake.live = &live;
    live_set_add(&live, (uintptr_t)start + PAGE - 1, 1);
    os->advise_huge_pages(os, start + PAGE, PAGE, true);
    CU_ASSERT(aborts_with(purge_first_page, start, "live-bytes-discarded"));
    CU_ASSERT(aborts_with(purge_first_page, start + 4 * KIB, "os-partial-page"));
    CU_ASSERT(aborts_with(purge_first_page, start + PAGE, "purge-in-huge-pages"));
    CU_ASSERT(aborts_with(purge_first_page, start + 2 * PAGE, "os-unmapped-range"));
    CU_ASSERT(run_in_child(write_byte, start + 2 * PAGE).signal == SIGSEGV);
    fake_os_destroy(&fake);
}

static void die(void *line) {
    os->die(os, line);
}

TEST(death_can_be_caught) {
    char *start = start_with_pages(1);
    CU_ASSERT_STRING_EQUAL(fake_os_catch(&fake, die, "oops\n"), "oops\n");
    CU_ASSERT_PTR_NULL(fake_os_catch(&fake, write_byte, start));
    CU_ASSERT(aborts_with(die, "oops\n", "oops"));
    fake_os_destroy(&fake);
}
