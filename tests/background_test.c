#include "allocator/background.h"

#include "tests/fixture.h"

#define BURST_BYTES (128 * MIB)

static struct caller caller, other;

/* The thread runs only when a test lets it or it is joined, and then to its end. */
static void *(*thread_body)(void *);
static void *thread_argument;
static size_t spawn_count;

static uintptr_t spawn_later(struct os *os, void *(*body)(void *), void *argument) {
    (void)os;
    spawn_count++;
    if (fake_os_next_fails(&fake, FAKE_SPAWN))
        return 0;
    ASSERT(!thread_body);
    thread_body = body;
    thread_argument = argument;
    return 1;
}

static void run_thread(struct os *os, uintptr_t handle) {
    (void)os, (void)handle;
    if (thread_body)
        thread_body(thread_argument);
    thread_body = NULL;
}

static void reset(void) {
    reset_instance();
    fake.os.spawn = spawn_later;
    fake.os.join = run_thread;
    thread_body = NULL;
    spawn_count = 0;
    instance_allow_background(&instance, true);
    caller = attach();
    other = attach();
}

static void burst(void) {
    for (int i = 0; i < 3; i++)
        release_chain(&caller, allocate_chain(&caller, 64 * KIB, BURST_BYTES));
}

static void reset_and_start(void) {
    reset();
    burst();
    ASSERT(spawn_count == 1 && footprint_bytes() > BURST_BYTES / 2);
}

static bool is_unattended(void) {
    return !instance.heap.purging_is_deferred && footprint_bytes() < BURST_BYTES / 4;
}

TEST(it_returns_everything_then_ends_and_starts_again_when_needed) {
    reset_and_start();
    run_thread(&fake.os, 1);
    CU_ASSERT(is_unattended() && out_block_count() == 0 && footprint_bytes() < 2 * MIB);
    burst();
    CU_ASSERT(spawn_count == 2);
}

TEST(it_needs_permission_and_a_second_live_thread) {
    reset();
    instance_allow_background(&instance, false);
    burst();
    instance_allow_background(&instance, true);
    fake.dead_threads = bit_of((size_t)other.cache->thread_id);
    burst();
    CU_ASSERT(spawn_count == 0 && is_unattended());
}

TEST(freeing_never_starts_it) {
    reset();
    instance_allow_background(&instance, false);
    struct chain *chain = allocate_chain(&caller, 64 * KIB, BURST_BYTES);
    instance_allow_background(&instance, true);
    release_chain(&caller, chain);
    CU_ASSERT(spawn_count == 0);
}

TEST(it_is_gone_once_one_thread_is_left_or_it_is_forbidden) {
    reset_and_start();
    instance_detach(&instance, other.cache);
    CU_ASSERT(!thread_body && is_unattended());
    reset_and_start();
    instance_allow_background(&instance, false);
    CU_ASSERT(!thread_body && is_unattended());
}

TEST(a_refused_thread_is_asked_for_again_only_after_a_while) {
    reset();
    fake_os_fail(&fake, FAKE_SPAWN, 0, 1);
    burst();
    CU_ASSERT(spawn_count == 1 && is_unattended());
    pass_time(60 * SECOND_NS);
    burst();
    CU_ASSERT(spawn_count == 2 && thread_body);
}

TEST(the_child_of_a_fork_purges_what_was_left_for_it) {
    reset_and_start();
    instance_before_fork(&instance);
    instance_after_fork_in_child(&instance, caller.cache);
    CU_ASSERT(!instance.background.thread && is_unattended());
}
