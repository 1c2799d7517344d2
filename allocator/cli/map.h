/* Draws a snapshot as an SVG: a band for each arena, and in it a cell for each page, coloured by use and
 * fullness. */
#pragma once

#include "allocator/cli/snapshot.h"
#include "allocator/observe/output.h"

void map_draw(struct output *output, const struct snapshot *snapshot, const char *title);
