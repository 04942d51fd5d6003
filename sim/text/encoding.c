#include "sim/text/encoding.h"

#include <string.h>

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
static size_t decode(const char *bytes, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = (unsigned char)bytes[0];
    if (*code < 0x80) return 1;
    if (*code < 0xc0 || *code > 0xf4) return 0;
    const size_t length = *code < 0xe0 ? 2 : *code < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    const bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least[length] || *code > 0x10ffff || is_surrogate ? 0 : length;
}

static size_t encode(uint32_t code, char *bytes)
{
    const size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, code >>= 6) bytes[i] = (char)(0x80 | (code & 0x3f));
    bytes[0] = (char)(length == 1 ? code : 0xf00U >> length | code);
    return length;
}

static uint32_t from_windows_1252(unsigned char byte)
{
    static const uint16_t from_0x80[] = {
        0x20ac, 0x81,   0x201a, 0x192,  0x201e, 0x2026, 0x2020, 0x2021, 0x2c6,  0x2030, 0x160,
        0x2039, 0x152,  0x8d,   0x17d,  0x8f,   0x90,   0x2018, 0x2019, 0x201c, 0x201d, 0x2022,
        0x2013, 0x2014, 0x2dc,  0x2122, 0x161,  0x203a, 0x153,  0x9d,   0x17e,  0x178};
    return byte >= 0x80 && byte < 0xa0 ? from_0x80[byte - 0x80] : byte;
}

/* 0 for a character that is dropped. */
static uint32_t plain_form(uint32_t code)
{
    if (code == 0xfeff || code == 0x200b || code == 0x200e || code == 0x2060) return 0;
    if (code == 0xa0 || code == 0x202f || code == 0x3000 || (code >= 0x2002 && code <= 0x200a))
        return ' ';
    return code == 0x2212 ? '-' : code;
}

void encoding_tidy_line(const char *line, struct text *tidy)
{
    uint32_t code = 0;
    size_t valid = 0;
    for (size_t length; line[valid] && (length = decode(line + valid, &code));) valid += length;
    const bool is_utf8 = !line[valid];
    tidy->count = 0;
    VECTOR_RESERVE(*tidy, (is_utf8 ? valid : 3 * strlen(line)) + 1);
    while (*line) {
        if (is_utf8)
            line += decode(line, &code);
        else
            code = from_windows_1252((unsigned char)*line++);
        code = plain_form(code);
        if (code != 0) tidy->count += encode(code, tidy->items + tidy->count);
    }
    tidy->items[tidy->count] = '\0';
}

char *encoding_mend(char *string)
{
    uint32_t code = 0;
    for (char *c = string; *c;) {
        const size_t length = decode(c, &code);
        if (length == 0) *c = '?';
        c += MAX(length, 1);
    }
    return string;
}

static uint32_t small_letter(uint32_t code)
{
    /* In each of these the small letter is 32 further on. */
    static const uint32_t capitals[][2] = {
        {'A', 'Z'}, {0xc0, 0xd6}, {0xd8, 0xde}, {0x391, 0x3a9}, {0x410, 0x42f}};
    for (size_t i = 0; i < COUNT_OF(capitals); i++)
        if (code >= capitals[i][0] && code <= capitals[i][1]) return code + 32;
    return code;
}

/* Latin-1's one character for a small letter and a combining accent, or 0. */
static uint32_t composed(char letter, uint32_t accent)
{
    static const struct {
        uint32_t accent;
        const char *letters;
        uint8_t codes[6];
    } accents[] = {
        {0x300, "aeiou", {0xe0, 0xe8, 0xec, 0xf2, 0xf9}},
        {0x301, "aeiouy", {0xe1, 0xe9, 0xed, 0xf3, 0xfa, 0xfd}},
        {0x302, "aeiou", {0xe2, 0xea, 0xee, 0xf4, 0xfb}},
        {0x303, "ano", {0xe3, 0xf1, 0xf5}},
        {0x308, "aeiouy", {0xe4, 0xeb, 0xef, 0xf6, 0xfc, 0xff}},
        {0x30a, "a", {0xe5}},
        {0x327, "c", {0xe7}},
    };
    for (size_t i = 0; i < COUNT_OF(accents); i++) {
        const char *found = accents[i].accent == accent ? strchr(accents[i].letters, letter) : NULL;
        if (found) return accents[i].codes[found - accents[i].letters];
    }
    return 0;
}

char *encoding_fold(char *string)
{
    char *to = string;
    for (const char *from = string; *from;) {
        uint32_t code = 0;
        const size_t length = decode(from, &code);
        const uint32_t joined = code >= 0x300 && to > string ? composed(to[-1], code) : 0;
        if (length == 0)
            *to++ = *from;
        else if (joined)
            to += encode(joined, to - 1) - 1;
        else
            to += encode(small_letter(code), to);
        from += MAX(length, 1);
    }
    *to = '\0';
    return string;
}
