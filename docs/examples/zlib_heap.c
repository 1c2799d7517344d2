/* zlib on a heap in static memory: compresses standard input to gzip format with no malloc of its own.
 * Usage: zlib_heap KIB < FILE > FILE.gz. The default level needs about 300 KiB. */
#include <buddyheap.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS, MEMORY_LEVEL = 8, CHUNK_BYTES = 16384 };

static void *allocate(void *heap, unsigned count, unsigned each_bytes) {
    return bh_heap_calloc(heap, count, each_bytes);
}

static void release(void *heap, void *block) {
    bh_heap_free(heap, block);
}

static int compress_input(bh_heap *heap) {
    z_stream stream = {.zalloc = allocate, .zfree = release, .opaque = heap};
    int status = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY);
    unsigned char input[CHUNK_BYTES], output[CHUNK_BYTES];
    while (status == Z_OK) {
        if (!stream.avail_in) {
            stream.next_in = input;
            stream.avail_in = (unsigned)fread(input, 1, sizeof input, stdin);
        }
        stream.next_out = output;
        stream.avail_out = sizeof output;
        status = deflate(&stream, feof(stdin) ? Z_FINISH : Z_NO_FLUSH);
        size_t size_bytes = sizeof output - stream.avail_out;
        if (ferror(stdin) || fwrite(output, 1, size_bytes, stdout) < size_bytes || fflush(stdout))
            status = Z_ERRNO;
    }
    return status;
}

int main(int argc, char **argv) {
    static char memory[1024 * 1024];
    size_t size_kib = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
    struct bh_heap_options options = {
        .name = "zlib", .single_threaded = true, .memory = memory, .memory_bytes = size_kib * 1024};
    bh_heap *heap = size_kib <= sizeof memory / 1024 ? bh_heap_create(&options) : NULL;
    if (!heap) {
        (void)fputs("usage: zlib_heap KIB < FILE > FILE.gz, with KIB from 64 to 1024\n", stderr);
        return 2;
    }
    int status = compress_input(heap);
    bh_heap_destroy(heap); /* In place of deflateEnd(). */
    if (status != Z_STREAM_END)
        (void)fprintf(stderr, "zlib_heap: %s\n", zError(status));
    return status != Z_STREAM_END;
}
