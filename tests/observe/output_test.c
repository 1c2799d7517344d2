#include "allocator/observe/output.h"
#include "tests/support/test.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static const char *quote(const char *text, enum quoting quoting) {
    static char buffer[128];
    struct output output = output_to_memory(buffer, sizeof buffer);
    output_quoted(&output, text, SIZE_MAX, quoting);
    output_finish(&output);
    return buffer;
}

TEST(each_format_has_its_own_escapes) {
    const char *name = "a\"b\\c\n\t<&é";
    CU_ASSERT_STRING_EQUAL(quote(name, QUOTE_JSON), "a\\\"b\\\\c\\n\\u0009<&é");
    CU_ASSERT_STRING_EQUAL(quote(name, QUOTE_PROMETHEUS), "a\\\"b\\\\c\\n\ufffd<&é");
    CU_ASSERT_STRING_EQUAL(quote(name, QUOTE_XML), "a&#34;b\\c\\n\\u0009&#60;&#38;é");
    CU_ASSERT_STRING_EQUAL(quote("\x1b[2J\xc2\x9b", QUOTE_TERMINAL), "\\u001b[2J\\u009b");
}

TEST(malformed_utf8_is_replaced_byte_by_byte) {
    CU_ASSERT_STRING_EQUAL(quote("\xc0\xa2|\xed\xa0\x80|\xff|\xe2\x82", QUOTE_JSON),
                           "\ufffd\ufffd|\ufffd\ufffd\ufffd|\ufffd|\ufffd\ufffd");
    CU_ASSERT_STRING_EQUAL(quote("€😀", QUOTE_JSON), "€😀");
}

TEST(sizes_have_one_decimal_and_a_binary_unit) {
    CU_ASSERT_STRING_EQUAL(size_text(0).text, "0 B");
    CU_ASSERT_STRING_EQUAL(size_text(1023).text, "1023 B");
    CU_ASSERT_STRING_EQUAL(size_text(1536).text, "1.5 KiB");
    CU_ASSERT_STRING_EQUAL(size_text(400 * MIB + 90 * KIB).text, "400.1 MiB");
    CU_ASSERT_STRING_EQUAL(size_text(SIZE_MAX).text, "16.0 EiB");
}

TEST(a_small_buffer_passes_everything_to_a_descriptor) {
    int ends[2];
    char buffer[3], received[16] = {0};
    CU_ASSERT_EQUAL_FATAL(pipe(ends), 0);
    struct output output = output_to_fd(ends[1], buffer, sizeof buffer);
    output_printf(&output, "%d apples", 100);
    CU_ASSERT_EQUAL(output_finish(&output), 0);
    CU_ASSERT_EQUAL(read(ends[0], received, sizeof received), 10);
    CU_ASSERT_STRING_EQUAL(received, "100 apples");
    close(ends[0]);
    close(ends[1]);
}

TEST(a_failed_write_is_reported_at_the_end) {
    char buffer[4];
    struct output output = output_to_fd(open("/dev/full", O_WRONLY), buffer, sizeof buffer);
    output_text(&output, "more than the buffer holds");
    errno = 0;
    CU_ASSERT(output_finish(&output) == -1 && errno == ENOSPC);
    close(output.fd);
}
