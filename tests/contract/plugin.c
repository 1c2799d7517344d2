/* A library that makes the dynamic loader allocate: its TLS is too large for the static block. */
#include <stdlib.h>

static _Thread_local char scratch[100000];
static void *state;

__attribute__((constructor)) static void create_state(void) {
    state = malloc(1000);
}

__attribute__((destructor)) static void destroy_state(void) {
    free(state);
}

__attribute__((visibility("default"))) char *plugin_scratch(void) {
    return state ? scratch : NULL;
}
