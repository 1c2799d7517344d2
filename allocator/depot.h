/* Where a thread that frees what another allocated leaves whole lists for it, in constant time and with no
 * lock.
 *
 * A list is an opaque word other than 0. The release in depot_put pairs with the acquire in depot_take.
 */
#pragma once

#include "allocator/size_class.h"

enum { DEPOT_SLOT_COUNT = 15 };

struct depot {
    _Alignas(128) _Atomic(const void *) customer; /* Who last ran out of this bin. */
    _Atomic uint64_t slots[DEPOT_SLOT_COUNT];
};

INLINE bool depot_put(struct depot *depot, uint64_t list) {
    for (size_t slot = 0; slot < DEPOT_SLOT_COUNT; slot++) {
        uint64_t empty = 0;
        if (!PEEK(depot->slots[slot]) &&
            atomic_compare_exchange_strong_explicit(&depot->slots[slot], &empty, list, memory_order_release,
                                                    memory_order_relaxed))
            return true;
    }
    return false;
}

/* 0 if there is none. */
INLINE uint64_t depot_take(struct depot *depot) {
    uint64_t list = 0;
    for (size_t slot = 0; slot < DEPOT_SLOT_COUNT && !list; slot++)
        if (PEEK(depot->slots[slot]))
            list = atomic_exchange_explicit(&depot->slots[slot], 0, memory_order_acquire);
    return list;
}
