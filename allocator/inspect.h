/* Reads a zone's tables to say which blocks are out. Slow, and changes nothing. */
#pragma once

#include "allocator/zone.h"

typedef bool block_visitor(void *block, size_t size_bytes, void *context);

/* Visits the blocks that start on one page, and stops with false if the visitor does. */
bool page_walk(const struct arena *arena, size_t page, block_visitor *visit, void *context);
bool zone_walk(struct zone *zone, block_visitor *visit, void *context) REQUIRES(zone->lock);

/* The size of the block that is out and has `address` inside it, or 0. */
size_t arena_enclosing_bytes(const struct arena *arena, const void *address);

/* Runs the checks of every layer of the zone, and those that tie them together. */
const char *zone_check(struct zone *zone) REQUIRES(zone->lock);
