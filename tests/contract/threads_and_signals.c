/* The allocator's own thread stays out of the program's way. */
#include <signal.h>
#include <unistd.h>

#include "tests/contract/harness/blocks.h"
#include "tests/contract/harness/process.h"

/* Refaults, which give a background thread something to do. Gives the most threads seen meanwhile. */
static size_t provoke(void) {
    size_t most = 0;
    for (int i = 0; i < 4; i++) {
        free_chain(allocate_chain(20 * KIB, 40 * MIB));
        churn((unsigned)i, 200);
        size_t count = thread_count();
        most = count > most ? count : most;
    }
    return most;
}

static void *allocate_a_little(void *unused) {
    churn(0, 100);
    return unused;
}

static void require_single_threaded(void) {
    REQUIRE(provoke() == 1);
}

static void await_thread_count(size_t count) {
    for (int slept = 0; slept < 15000 && thread_count() != count; slept += 10)
        sleep_milliseconds(10);
    REQUIRE(thread_count() == count);
}

static void start_background_thread(void) {
    run_in_thread_that_stays(allocate_a_little, NULL);
    REQUIRE(provoke() == 3);
}

SCENARIO(a_single_threaded_program_stays_so) {
    require_single_threaded();
}

SCENARIO(the_child_of_a_threaded_program_stays_single_threaded) {
    start_background_thread();
    run_in_fork(require_single_threaded);
}

SCENARIO(background_off_starts_no_thread, .options = "background=off") {
    run_in_thread_that_stays(allocate_a_little, NULL);
    REQUIRE(provoke() == 2);
}

struct signal_state {
    void (*handlers[NSIG])(int);
    bool blocked[NSIG];
};

static struct signal_state at_start;

static void read_signal_state(struct signal_state *state) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {.sa_handler = SIG_DFL};
        sigaction(number, NULL, &action);
        state->handlers[number] = action.sa_handler;
        state->blocked[number] = sigismember(&mask, number) == 1;
    }
}

static void block_signal(int number, sigset_t *set) {
    sigemptyset(set);
    sigaddset(set, number);
    REQUIRE(pthread_sigmask(SIG_BLOCK, set, NULL) == 0);
}

static void note_signal_state(void) {
    sigset_t set;
    block_signal(SIGUSR2, &set);
    read_signal_state(&at_start);
}

SCENARIO(no_handler_or_mask_is_changed, .before_constructors = note_signal_state) {
    start_background_thread();
    run_in_fork(exercise_heap);
    struct signal_state now;
    read_signal_state(&now);
    for (int number = 1; number < NSIG; number++)
        REQUIRE(now.handlers[number] == at_start.handlers[number] &&
                now.blocked[number] == at_start.blocked[number]);
}

static void *block_all_signals(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    return allocate_a_little(unused);
}

/* The signals are blocked only once the background thread runs. Were it to take one, the process would die.
 */
SCENARIO(the_background_thread_takes_no_signal) {
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGPIPE, SIGPROF};
    run_in_thread_that_stays(block_all_signals, NULL);
    REQUIRE(provoke() == 3);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        sigset_t set;
        block_signal(numbers[i], &set);
        REQUIRE(kill(getpid(), numbers[i]) == 0);
        sleep_milliseconds(5);
        REQUIRE(sigtimedwait(&set, NULL, &(struct timespec){0}) == numbers[i]);
    }
}

SCENARIO(the_background_thread_ends_when_there_is_nothing_to_do, .sleepy = true) {
    start_background_thread();
    await_thread_count(2);
}

static void *provoke_here(void *unused) {
    provoke();
    return unused;
}

SCENARIO(a_program_whose_threads_have_ended_is_single_threaded_again, .sleepy = true) {
    allocate_a_little(NULL);
    run_in_thread(provoke_here, NULL);
    await_thread_count(1);
    require_single_threaded();
}

static void end_with_main_thread_last(void) {
    run_in_thread(provoke_here, NULL);
    pthread_exit(NULL);
}

static void end_with_another_thread_last(void) {
    allocate_a_little(NULL);
    start_thread(provoke_here, NULL);
    pthread_exit(NULL);
}

SCENARIO(the_process_ends_when_its_main_thread_is_the_last_to_exit, .sleepy = true) {
    run_in_fork(end_with_main_thread_last);
}

SCENARIO(the_process_ends_when_another_thread_is_the_last_to_exit, .sleepy = true) {
    run_in_fork(end_with_another_thread_last);
}
