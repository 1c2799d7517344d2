#include "allocator/observe/profiler.h"

#include "allocator/mistake.h"

#include <string.h>

enum {
    BUCKET_COUNT = 8192,
    FIRST_SAMPLE_CAPACITY = 1024,
    /* The rest of the table is kept for stacks of one frame. */
    WHOLE_STACK_MAX_COUNT = STACK_MAX_COUNT / 8 * 7,
};

#define GOLDEN_RATIO 0x9e3779b97f4a7c15U
#define CHUNK_BYTES (STACKS_PER_CHUNK * sizeof(struct stack_record))

static uint64_t mix(uint64_t value) {
    value = (value ^ value >> 32) * GOLDEN_RATIO;
    value = (value ^ value >> 29) * GOLDEN_RATIO;
    return value ^ value >> 32;
}

/* Uneven, so that no loop in the program can keep in step with it. */
static ptrdiff_t draw_gap(size_t interval_bytes, uint64_t *seed) {
    return (ptrdiff_t)(interval_bytes / 2 + mix(*seed += GOLDEN_RATIO) % interval_bytes);
}

size_t profiler_count_down(ptrdiff_t *countdown_bytes, size_t size_bytes, size_t interval_bytes,
                           uint64_t seed) {
    if (size_bytes >= interval_bytes / 2 * 3)
        return size_bytes;
    seed = mix(seed);
    /* A thread joins the line at a random place, or its first bytes would be likelier or safer than the rest.
     */
    if (!*countdown_bytes)
        for (*countdown_bytes = -4 * draw_gap(interval_bytes, &seed); *countdown_bytes <= 0;)
            *countdown_bytes += draw_gap(interval_bytes, &seed);
    size_t weight_bytes = 0;
    for (*countdown_bytes -= (ptrdiff_t)size_bytes; *countdown_bytes <= 0; weight_bytes += interval_bytes)
        *countdown_bytes += draw_gap(interval_bytes, &seed);
    return weight_bytes;
}

static void *map_table(const struct profiler *profiler, size_t size_bytes) {
    struct os *os = profiler->lock.os;
    return os->map(os, NULL, round_up(size_bytes, os->page_bytes), os->page_bytes);
}

static void unmap_table(const struct profiler *profiler, void *table, size_t size_bytes) {
    struct os *os = profiler->lock.os;
    if (table)
        os->unmap(os, table, round_up(size_bytes, os->page_bytes));
}

static size_t home_of(const struct profiler *profiler, const void *block) {
    return mix((uintptr_t)block) & (profiler->sample_capacity - 1);
}

/* The block's slot, or the vacant one where it would go. */
static struct sample *slot_of(const struct profiler *profiler, const void *block) {
    size_t slot = home_of(profiler, block);
    while (profiler->samples[slot].block && profiler->samples[slot].block != block)
        slot = (slot + 1) & (profiler->sample_capacity - 1);
    return &profiler->samples[slot];
}

static bool resize_samples(struct profiler *profiler, size_t capacity) {
    struct sample *old = profiler->samples, *samples = map_table(profiler, capacity * sizeof *samples);
    size_t old_capacity = profiler->sample_capacity;
    if (!samples)
        return false;
    profiler->samples = samples;
    profiler->sample_capacity = capacity;
    for (size_t slot = 0; slot < old_capacity; slot++)
        if (old[slot].block)
            *slot_of(profiler, old[slot].block) = old[slot];
    unmap_table(profiler, old, old_capacity * sizeof *old);
    return true;
}

bool profiler_init(struct profiler *profiler) {
    if (!profiler->buckets)
        profiler->buckets = map_table(profiler, BUCKET_COUNT * sizeof *profiler->buckets);
    return profiler->buckets && resize_samples(profiler, FIRST_SAMPLE_CAPACITY);
}

void profiler_destroy(struct profiler *profiler) {
    for (size_t chunk = 0; chunk < STACK_MAX_CHUNKS; chunk++)
        unmap_table(profiler, profiler->chunks[chunk], CHUNK_BYTES);
    unmap_table(profiler, profiler->buckets, BUCKET_COUNT * sizeof *profiler->buckets);
    unmap_table(profiler, profiler->samples, profiler->sample_capacity * sizeof *profiler->samples);
}

static struct stack_record *record_at(const struct profiler *profiler, size_t position) {
    return &profiler->chunks[position / STACKS_PER_CHUNK][position % STACKS_PER_CHUNK];
}

/* Finds the record of these frames, or adds one if there are fewer than `max_count`. */
static struct stack_record *intern(struct profiler *profiler, const void *const *frames, size_t depth,
                                   size_t max_count) {
    uint64_t hash = 0;
    for (size_t i = 0; i < depth; i++)
        hash = mix(hash + (uintptr_t)frames[i]);
    struct stack_record **bucket = &profiler->buckets[hash % BUCKET_COUNT], *record = *bucket;
    for (; record; record = record->next_in_bucket)
        if (record->stack.depth == depth && memcmp(record->stack.frames, frames, depth * sizeof *frames) == 0)
            return record;
    if (profiler->stack_count >= max_count)
        return NULL;
    struct stack_record **chunk = &profiler->chunks[profiler->stack_count / STACKS_PER_CHUNK];
    if (!*chunk && !(*chunk = map_table(profiler, CHUNK_BYTES)))
        return NULL;
    record = record_at(profiler, profiler->stack_count);
    record->stack.depth = depth;
    memcpy(record->stack.frames, frames, depth * sizeof *frames);
    record->next_in_bucket = *bucket;
    profiler->stack_count++;
    return *bucket = record;
}

static struct stack_record *record_for(struct profiler *profiler, const struct call_stack *stack) {
    static const void *const nowhere = NULL;
    struct stack_record *record = intern(profiler, stack->frames, stack->depth, WHOLE_STACK_MAX_COUNT);
    if (!record)
        record = intern(profiler, stack->frames, 1, STACK_MAX_COUNT - 1);
    return record ? record : intern(profiler, &nowhere, 1, STACK_MAX_COUNT);
}

static void add_to(struct tally *tally, struct tally weight, int64_t sign) {
    tally->block_fractions += (uint64_t)sign * weight.block_fractions;
    tally->bytes += (uint64_t)sign * weight.bytes;
}

static void change_live(struct profiler *profiler, const struct sample *sample, int64_t sign) {
    struct tallies *both[] = {&profiler->tallies, &sample->record->tallies};
    for (size_t i = 0; i < ARRAY_COUNT(both); i++) {
        both[i]->at_peak = tally_at_peak(both[i], profiler->peak_number);
        both[i]->peak_number = profiler->peak_number;
        add_to(&both[i]->live, sample->weight, sign);
    }
    if (profiler->tallies.live.bytes > profiler->peak_bytes) {
        profiler->peak_bytes = profiler->tallies.live.bytes;
        profiler->peak_number++;
    }
}

/* A table that cannot grow still has room for a sample that has just been removed. */
bool profiler_restore(struct profiler *profiler, const struct sample *sample) {
    if (profiler->sample_count + 1 == profiler->sample_capacity)
        return false;
    *slot_of(profiler, sample->block) = *sample;
    profiler->sample_count++;
    change_live(profiler, sample, 1);
    return true;
}

bool profiler_add(struct profiler *profiler, const void *block, unsigned bin, size_t size_bytes,
                  size_t weight_bytes, const struct call_stack *stack) {
    if (profiler->sample_count >= profiler->sample_capacity / 2 &&
        !resize_samples(profiler, 2 * profiler->sample_capacity))
        return false;
    struct sample sample = {block,
                            record_for(profiler, stack),
                            {weight_bytes * BLOCK_FRACTIONS / max_size(size_bytes, 1), weight_bytes},
                            bin};
    if (!sample.record)
        return false;
    add_to(&sample.record->tallies.ever, sample.weight, 1);
    add_to(&profiler->tallies.ever, sample.weight, 1);
    return profiler_restore(profiler, &sample);
}

struct sample *profiler_find(const struct profiler *profiler, const void *block) {
    struct sample *sample = slot_of(profiler, block);
    return sample->block ? sample : NULL;
}

void profiler_remove(struct profiler *profiler, struct sample *sample) {
    change_live(profiler, sample, -1);
    profiler->sample_count--;
    /* Later samples move back into the gap, unless that would put them before their homes. */
    size_t mask = profiler->sample_capacity - 1, gap = (size_t)(sample - profiler->samples);
    for (size_t slot = (gap + 1) & mask; profiler->samples[slot].block; slot = (slot + 1) & mask)
        if (((slot - home_of(profiler, profiler->samples[slot].block)) & mask) >= ((slot - gap) & mask)) {
            profiler->samples[gap] = profiler->samples[slot];
            gap = slot;
        }
    profiler->samples[gap].block = NULL;
}

const char *profiler_check(struct profiler *profiler) {
    uint64_t sampled_bytes = 0, live_bytes = 0, peak_bytes = 0;
    size_t sample_count = 0;
    for (struct sample *sample = profiler->samples; sample < profiler->samples + profiler->sample_capacity;
         sample++)
        if (sample->block) {
            CHECK_THAT(profiler_find(profiler, sample->block) == sample,
                       "profiler: each sample can be found");
            sampled_bytes += sample->weight.bytes;
            sample_count++;
        }
    for (size_t position = 0; position < profiler->stack_count; position++) {
        const struct tallies *tallies = &record_at(profiler, position)->tallies;
        live_bytes += tallies->live.bytes;
        peak_bytes += tally_at_peak(tallies, profiler->peak_number).bytes;
    }
    CHECK_THAT(sample_count == profiler->sample_count && sampled_bytes == live_bytes &&
                   live_bytes == profiler->tallies.live.bytes,
               "profiler: live bytes add up");
    CHECK_THAT(peak_bytes == profiler->peak_bytes && live_bytes <= peak_bytes, "profiler: the peak adds up");
    return NULL;
}
