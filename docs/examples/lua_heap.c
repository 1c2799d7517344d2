/* Lua on a capped heap: a script that takes too much gets an error, and the next one still runs.
 * Usage: lua_heap KIB SCRIPT... */
#include <buddyheap.h>
#include <lua5.4/lauxlib.h>
#include <lua5.4/lualib.h>
#include <stdio.h>
#include <stdlib.h>

static void *reallocate(void *heap, void *block, size_t old_bytes, size_t new_bytes) {
    (void)old_bytes;
    return block || new_bytes ? bh_heap_realloc(heap, block, new_bytes) : NULL;
}

static int open_libraries(lua_State *lua) {
    luaL_openlibs(lua);
    return 0;
}

int main(int argc, char **argv) {
    size_t limit_bytes = argc > 2 ? strtoul(argv[1], NULL, 10) * 1024 : 0;
    struct bh_heap_options options = {.name = "lua", .limit_bytes = limit_bytes, .single_threaded = true};
    bh_heap *heap = limit_bytes ? bh_heap_create(&options) : NULL;
    lua_State *lua = heap ? lua_newstate(reallocate, heap) : NULL;
    /* In a protected call, because Lua aborts when memory runs out anywhere else. */
    if (!lua || (lua_pushcfunction(lua, open_libraries), lua_pcall(lua, 0, 0, 0)) != LUA_OK) {
        (void)fputs("usage: lua_heap KIB SCRIPT..., with KIB from 128 up\n", stderr);
        return 2;
    }
    int status = 0;
    for (int i = 2; i < argc; i++) {
        if (luaL_dostring(lua, argv[i])) {
            (void)fprintf(stderr, "lua_heap: %s\n", lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "error");
            status = 1;
        }
        lua_settop(lua, 0);
    }
    lua_close(lua);
    bh_heap_destroy(heap);
    return status;
}
