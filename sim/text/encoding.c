#include "sim/text/encoding.h"

#include <string.h>
#include <utf8proc.h>

enum { UTF8_BYTES_MAX = 4 };

static bool starts_with(const char *start, size_t size, const char *magic, size_t magic_size)
{
    return size >= magic_size && memcmp(start, magic, magic_size) == 0;
}

const char *encoding_foreign_format(const char *start, size_t size)
{
    static const char *const formats[][2] = {
        {"PK\x03\x04", "a zip archive or an Excel workbook; unpack it, or save it as CSV"},
        {"\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"},
        {"PAR1\x15", "a Parquet file; save it as CSV"},
        {"\x93NUMPY", "a NumPy array; save it as CSV"},
        {"\x89HDF", "an HDF5 file, such as a record"},
        {"BZh91AY", "packed with bzip2; unpack it, or pack it with gzip"},
        {"\3757zXZ", "packed with xz; unpack it, or pack it with gzip"},
        {"\x28\xb5\x2f\xfd", "packed with zstd; unpack it, or pack it with gzip"},
        {"{\\rtf", "rich text; save it as plain text"},
        {"version https://git-lfs", "a Git LFS pointer; run `git lfs pull`"},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (starts_with(start, size, formats[i][0], strlen(formats[i][0]))) return formats[i][1];
    return NULL;
}

const char *encoding_wide(const char *start, size_t size)
{
    if (starts_with(start, size, "\xff\xfe\0\0", 4)) return "UTF-32LE";
    if (starts_with(start, size, "\0\0\xfe\xff", 4)) return "UTF-32BE";
    if (starts_with(start, size, "\xff\xfe", 2)) return "UTF-16LE";
    if (starts_with(start, size, "\xfe\xff", 2)) return "UTF-16BE";
    /* With no byte-order mark, ASCII in UTF-16 shows by a zero in every other byte. */
    size_t zeros[2] = {0};
    size = MIN(size, 512);
    for (size_t i = 0; i < size; i++) zeros[i % 2] += start[i] == '\0';
    if (zeros[1] > size / 4 && zeros[0] <= size / 32) return "UTF-16LE";
    if (zeros[0] > size / 4 && zeros[1] <= size / 32) return "UTF-16BE";
    return NULL;
}

bool encoding_is_ascii(const char *bytes, size_t size)
{
    unsigned char all = 0;
    for (size_t i = 0; i < size; i++) all |= (unsigned char)bytes[i];
    return all < 0x80;
}

/* The length of the UTF-8 character at `bytes`, or 0 if there is none. */
static size_t decode(const char *bytes, int32_t *code)
{
    const utf8proc_ssize_t length = utf8proc_iterate(
        (const uint8_t *)bytes, (utf8proc_ssize_t)strnlen(bytes, UTF8_BYTES_MAX), code);
    return length > 0 ? (size_t)length : 0;
}

static size_t encode(int32_t code, char *bytes)
{
    return (size_t)utf8proc_encode_char(code, (uint8_t *)bytes);
}

static bool is_utf8(const char *string)
{
    int32_t code = 0;
    for (size_t length; (length = decode(string, &code));) string += length;
    return !*string;
}

/* `to` has room for three bytes for each of the line's. */
static void convert(iconv_t from_windows, const char *line, char *to)
{
    char *from = (char *)line;
    size_t left = strlen(line);
    size_t room = 3 * left;
    /* iconv stops at five bytes that Windows itself takes as Latin-1. */
    for (; iconv(from_windows, &from, &left, &to, &room) == (size_t)-1 && left > 0; left--)
        to += encode((unsigned char)*from++, to);
    *to = '\0';
}

/* 0 for a character that is dropped. */
static int32_t plain_form(int32_t code)
{
    if (code == 0xfeff || code == 0x200b || code == 0x200e || code == 0x2060) return 0;
    if (code == 0xa0 || code == 0x202f || code == 0x3000 || (code >= 0x2002 && code <= 0x200a))
        return ' ';
    return code == 0x2212 ? '-' : code;
}

void encoding_tidy_line(iconv_t from_windows, const char *line, struct text *tidy)
{
    VECTOR_RESERVE(*tidy, 3 * strlen(line) + 1);
    if (!is_utf8(line)) {
        convert(from_windows, line, tidy->items);
        line = tidy->items; /* No plain form is longer, so this can be done in place. */
    }
    tidy->count = 0;
    for (int32_t code = 0; *line;) {
        line += decode(line, &code);
        if (plain_form(code) != 0)
            tidy->count += encode(plain_form(code), tidy->items + tidy->count);
    }
    tidy->items[tidy->count] = '\0';
}

char *encoding_mend(char *string)
{
    int32_t code = 0;
    for (char *c = string; *c;) {
        const size_t length = decode(c, &code);
        if (length == 0) *c = '?';
        c += MAX(length, 1);
    }
    return string;
}

/* Not full case folding, which would make one word of "Masse" and "Maße". */
static int32_t small_letter(int32_t code, void *unused)
{
    (void)unused;
    return utf8proc_tolower(code);
}

char *encoding_fold(const char *string)
{
    uint8_t *folded = NULL;
    if (!encoding_is_ascii(string, strlen(string)))
        utf8proc_map_custom((const uint8_t *)string, 0, &folded,
                            UTF8PROC_NULLTERM | UTF8PROC_STABLE | UTF8PROC_COMPOSE, small_letter,
                            NULL);
    return folded ? (char *)folded : text_lower(text_copy(string));
}
