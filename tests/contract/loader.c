/* Calls from inside the dynamic loader. */
#include <dlfcn.h>

#include "tests/contract/harness/blocks.h"
#include "tests/contract/harness/process.h"

static void *use_plugin(void *unused) {
    for (int i = 0; i < 20; i++) {
        void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
        REQUIRE(plugin);
        char *(*scratch)(void) = (char *(*)(void))dlsym(plugin, "plugin_scratch");
        REQUIRE(scratch && scratch() && is_zero(scratch(), 100000));
        REQUIRE(!dlsym(plugin, "absent") && dlerror());
        churn((unsigned)i, 50);
        REQUIRE(dlclose(plugin) == 0);
    }
    return unused;
}

SCENARIO(works_inside_the_dynamic_loader) {
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start_thread(use_plugin, NULL);
    use_plugin(NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join_thread(threads[i]);
}
