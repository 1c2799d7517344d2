// Does at once all that takes the unwinder's or the loader's locks. It is run with nearly every request
// sampled, and passes if it ends. Usage: unwinding LIBRARY_TO_LOAD
#include <atomic>
#include <cstdlib>
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdexcept>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

extern "C" void __register_frame(void *frames), __deregister_frame(void *frames);

namespace {

std::atomic<bool> is_done;

void allocate() {
    void *volatile block = std::malloc(4000);
    std::free(block);
}

void throw_and_catch() {
    try {
        throw std::runtime_error(std::string(2000, 'x'));
    } catch (const std::exception &) {
        allocate();
    }
}

// The program's own .eh_frame, to which its header has a 32-bit distance after four bytes of encodings.
int find_frames(dl_phdr_info *object, size_t /*size*/, void *result) {
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_GNU_EH_FRAME) {
            auto *distance =
                reinterpret_cast<int32_t *>(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr) + 1;
            *static_cast<void **>(result) = reinterpret_cast<char *>(distance) + *distance;
        }
    return 1;
}

// As a JIT compiler does. The next unwinding sorts the frames, and calls malloc with the mutex held.
void register_frames() {
    void *frames = nullptr;
    dl_iterate_phdr(find_frames, &frames);
    __register_frame(frames);
    void *caller = nullptr;
    backtrace(&caller, 1);
    throw_and_catch();
    __deregister_frame(frames);
}

void allocate_under_the_loaders_lock() {
    dl_iterate_phdr([](dl_phdr_info *, size_t, void *) { return allocate(), 1; }, nullptr);
}

void fork_and_wait(void (*in_child)()) {
    int status = 1;
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        in_child();
        _exit(0);
    }
    if (waitpid(child, &status, 0) != child || status)
        std::abort();
}

// Forks while other threads each repeat one job.
void run(const std::vector<void (*)()> &jobs, void (*in_child)()) {
    std::vector<std::thread> threads;
    threads.reserve(jobs.size());
    is_done = false;
    for (auto job : jobs)
        threads.emplace_back([job] {
            while (!is_done)
                job();
        });
    for (int i = 0; i < 40; i++)
        fork_and_wait(in_child);
    is_done = true;
    for (auto &thread : threads)
        thread.join();
}

const char *library;

void load_and_unload() {
    void *handle = dlopen(library, RTLD_NOW);
    if (!handle || dlclose(handle) != 0)
        std::abort();
}

} // namespace

int main(int /*argc*/, char **argv) {
    alarm(60);
    library = argv[1];
    for (int i = 0; i < 100; i++)
        register_frames();
    run({load_and_unload, allocate_under_the_loaders_lock, throw_and_catch}, allocate);
    // A child must not wait for the mutex that another thread held as it threw.
    void *frames = nullptr;
    dl_iterate_phdr(find_frames, &frames);
    __register_frame(frames);
    run({throw_and_catch}, allocate);
    // And the profiler must not leave it held, for a child that throws.
    run({allocate}, throw_and_catch);
}
