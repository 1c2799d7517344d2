#include "allocator/observe/output.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

struct output output_to_memory(char *buffer, size_t size_bytes) {
    return (struct output){.buffer = size_bytes ? buffer : NULL, .capacity_bytes = excess(size_bytes, 1)};
}

struct output output_to_fd(int fd, char *buffer, size_t size_bytes) {
    return (struct output){.buffer = buffer, .capacity_bytes = size_bytes, .has_fd = true, .fd = fd};
}

static void flush(struct output *output) {
    for (size_t done_bytes = 0; done_bytes < output->used_bytes && !output->error;) {
        ssize_t written_bytes =
            write(output->fd, output->buffer + done_bytes, output->used_bytes - done_bytes);
        if (written_bytes >= 0)
            done_bytes += (size_t)written_bytes;
        else if (errno != EINTR)
            output->error = errno;
    }
    output->used_bytes = 0;
}

int output_finish(struct output *output) {
    if (output->has_fd)
        flush(output);
    else if (output->buffer)
        output->buffer[output->used_bytes] = '\0';
    if (!output->error)
        return 0;
    errno = output->error;
    return -1;
}

void output_bytes(struct output *output, const char *bytes, size_t size_bytes) {
    output->total_bytes += size_bytes;
    while (size_bytes) {
        if (output->has_fd && output->used_bytes == output->capacity_bytes)
            flush(output);
        size_t part_bytes = min_size(size_bytes, output->capacity_bytes - output->used_bytes);
        if (!part_bytes)
            return;
        memcpy(output->buffer + output->used_bytes, bytes, part_bytes);
        output->used_bytes += part_bytes;
        bytes += part_bytes;
        size_bytes -= part_bytes;
    }
}

void output_text(struct output *output, const char *text) {
    output_bytes(output, text, strlen(text));
}

void output_printf(struct output *output, const char *format, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    output_text(output, text);
}

/* The length of the UTF-8 character at `text`, or 0 if it is malformed or is one that XML forbids. mbrtowc()
 * would go by the program's locale. */
static size_t decode(const unsigned char *text, size_t max_bytes, uint32_t *code) {
    static const uint32_t least_codes[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    *code = text[0];
    if (*code < 0x80)
        return 1;
    size_t length = (size_t)__builtin_clz(~(*code << 24));
    if (length < 2 || length > min_size(4, max_bytes))
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3f);
    }
    bool is_character = *code <= 0x10ffff && (*code < 0xd800 || *code > 0xdfff) && (*code | 1) != 0xffff;
    return *code >= least_codes[length] && is_character ? length : 0;
}

/* False if the character may stand for itself. */
static bool escape(struct output *output, uint32_t code, enum quoting quoting) {
    bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
    if (quoting == QUOTE_XML && !is_control && code < 0x80 && strchr("<>&\"'", (int)code))
        output_printf(output, "&#%u;", code);
    else if (quoting != QUOTE_XML && (code == '"' || code == '\\'))
        output_printf(output, "\\%c", (int)code);
    else if (!is_control)
        return false;
    else if (code == '\n')
        output_text(output, "\\n");
    else if (quoting == QUOTE_PROMETHEUS) /* It has no other escapes. */
        output_text(output, REPLACEMENT_CHARACTER);
    else
        output_printf(output, "\\u%04x", code);
    return true;
}

void output_quoted(struct output *output, const char *text, size_t max_bytes, enum quoting quoting) {
    for (const char *end = text + strnlen(text, max_bytes); text < end;) {
        uint32_t code;
        size_t length = decode((const unsigned char *)text, (size_t)(end - text), &code);
        if (!length)
            output_text(output, REPLACEMENT_CHARACTER);
        else if (!escape(output, code, quoting))
            output_bytes(output, text, length);
        text += max_size(length, 1);
    }
}

struct size_text size_text(size_t size_bytes) {
    struct size_text result;
    unsigned power = floor_log2(size_bytes | 1) / 10;
    unsigned tenths = (unsigned)((double)size_bytes * 10 / (double)((size_t)1 << 10 * power) + 0.5) % 16384;
    if (power)
        (void)snprintf(result.text, sizeof result.text, "%u.%u %ciB", tenths / 10, tenths % 10,
                       " KMGTPE"[power]);
    else
        (void)snprintf(result.text, sizeof result.text, "%u B", tenths / 10);
    return result;
}

unsigned percent_of(size_t part, size_t whole) {
    return whole ? (unsigned)(100 * (double)min_size(part, whole) / (double)whole + 0.5) : 0;
}
