#include "fuzz/harness/mutator.h"

#include <stdlib.h>
#include <string.h>

#include "fuzz/harness/input.h"

struct records {
    uint8_t (*at)[FUZZ_RECORD_BYTES];
    size_t count;
    size_t capacity;
    unsigned seed;
};

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t below(unsigned *seed, size_t bound) {
    return (size_t)rand_r(seed) % bound;
}

static size_t run_length(struct records *records, size_t most) {
    size_t scale = (size_t)1 << below(&records->seed, 6);
    return smaller(1 + below(&records->seed, scale), most);
}

/* Opens a gap at `index`. The records that were there now stand both in it and after it. */
static size_t repeat(struct records *records, size_t index) {
    size_t length = run_length(records, records->capacity - records->count);
    length = smaller(length, records->count - index);
    memmove(records->at + index + length, records->at + index, (records->count - index) * FUZZ_RECORD_BYTES);
    records->count += length;
    return length;
}

static void insert_random(struct records *records, size_t index) {
    size_t length = repeat(records, index);
    for (size_t record = index + length; record < index + 2 * length; record++) {
        for (size_t byte = 0; byte < FUZZ_RECORD_BYTES; byte++) {
            records->at[record][byte] = (uint8_t)below(&records->seed, 256);
        }
    }
}

static void erase(struct records *records, size_t index) {
    if (index > 0) {
        size_t length = run_length(records, records->count - index);
        records->count -= length;
        memmove(records->at + index, records->at + index + length,
                (records->count - index) * FUZZ_RECORD_BYTES);
    }
}

static void mutate_once(struct records *records) {
    size_t index = below(&records->seed, records->count);
    uint8_t *record = records->at[index];
    const uint8_t *other = records->at[below(&records->seed, records->count)];
    size_t field = below(&records->seed, FUZZ_RECORD_BYTES);
    switch (below(&records->seed, 10)) {
    case 0:
    case 1:
        insert_random(records, index);
        break;
    case 2:
        repeat(records, index);
        break;
    case 3:
    case 4:
        erase(records, index);
        break;
    case 5: /* Sharing a size or a slot is what makes two operations meet. */
        memmove(record + field, other + field, FUZZ_RECORD_BYTES - field);
        break;
    case 6:
        record[field] += below(&records->seed, 2) ? 1 : -1;
        break;
    case 7:
        records->at[0][field] = (uint8_t)below(&records->seed, 256);
        break;
    default:
        record[field] = (uint8_t)below(&records->seed, 256);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size_bytes, size_t max_bytes, unsigned seed) {
    struct records records = {
        .at = (uint8_t(*)[FUZZ_RECORD_BYTES])data,
        .count = smaller(size_bytes, max_bytes) / FUZZ_RECORD_BYTES,
        .capacity = max_bytes / FUZZ_RECORD_BYTES,
        .seed = seed,
    };
    if (records.capacity == 0) {
        return smaller(size_bytes, max_bytes);
    }
    if (records.count == 0) {
        memset(data, 0, FUZZ_RECORD_BYTES);
        records.count = 1;
    }
    for (size_t rounds = 1 + below(&records.seed, 4); rounds > 0; rounds--) {
        mutate_once(&records);
    }
    return records.count * FUZZ_RECORD_BYTES;
}

/* The start of the first input, then the end of the second. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_bytes, const uint8_t *second,
                                 size_t second_bytes, uint8_t *out, size_t max_bytes, unsigned seed) {
    size_t room = max_bytes / FUZZ_RECORD_BYTES;
    size_t second_count = second_bytes / FUZZ_RECORD_BYTES;
    size_t head = smaller(below(&seed, first_bytes / FUZZ_RECORD_BYTES + 1), room);
    size_t tail = smaller(below(&seed, second_count + 1), room - head);
    memcpy(out, first, head * FUZZ_RECORD_BYTES);
    memcpy(out + head * FUZZ_RECORD_BYTES, second + (second_count - tail) * FUZZ_RECORD_BYTES,
           tail * FUZZ_RECORD_BYTES);
    return (head + tail) * FUZZ_RECORD_BYTES;
}
