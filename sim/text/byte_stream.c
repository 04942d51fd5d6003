#include "sim/text/byte_stream.h"

#include "src/base/fatal.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>
#include <zlib.h>

/* Real tables unpack to between 3 and 50 times their size. */
enum { CHUNK_BYTES = 1 << 16, GZIP_ANY_RATIO_BYTES = 200 * 1000 * 1000 };

struct byte_stream {
    FILE *file;
    struct place place;
    struct problems *problems;
    XXH3_state_t *hash;
    bool failed;
    bool is_gzip;
    bool is_inside_member; /* A gzip file may be several, end to end. */
    uint64_t packed_bytes;
    uint64_t unpacked_bytes;
    z_stream zlib; /* Its input is what is left of `chunk`, gzip or not. */
    unsigned char chunk[CHUNK_BYTES];
};

static void fail(struct byte_stream *stream, const char *cause)
{
    if (!stream->failed)
        problems_error(stream->problems, stream->place, "cannot be read: %s", cause);
    stream->failed = true;
}

static bool has_input(struct byte_stream *stream)
{
    if (stream->zlib.avail_in > 0) return true;
    const size_t count = fread(stream->chunk, 1, sizeof stream->chunk, stream->file);
    if (ferror(stream->file)) fail(stream, strerror(errno));
    XXH3_64bits_update(stream->hash, stream->chunk, count);
    stream->packed_bytes += count;
    stream->zlib.next_in = stream->chunk;
    stream->zlib.avail_in = (uInt)count;
    return count > 0;
}

struct byte_stream *byte_stream_open(const char *path, struct problems *problems)
{
    struct byte_stream *stream = NEW(struct byte_stream);
    stream->place.file = path;
    stream->problems = problems;
    stream->hash = XXH3_createState();
    if (!stream->hash) fatal_environment("out of memory");
    XXH3_64bits_reset(stream->hash);
    stream->file = fopen(path, "rbe");
    if (!stream->file) fail(stream, strerror(errno));
    stream->is_gzip =
        stream->file && has_input(stream) && memcmp(stream->chunk, "\x1f\x8b", 2) == 0;
    if (stream->is_gzip && inflateInit2(&stream->zlib, 16 + MAX_WBITS) != Z_OK)
        fatal_environment("out of memory");
    if (!stream->failed) return stream;
    byte_stream_close(stream);
    return NULL;
}

void byte_stream_close(struct byte_stream *stream)
{
    if (stream->is_gzip) inflateEnd(&stream->zlib);
    if (stream->file) fclose(stream->file);
    XXH3_freeState(stream->hash);
    free(stream);
}

static size_t copy_some(struct byte_stream *stream, char *bytes, size_t size)
{
    const uInt count = (uInt)MIN(size, stream->zlib.avail_in);
    memcpy(bytes, stream->zlib.next_in, count);
    stream->zlib.next_in += count;
    stream->zlib.avail_in -= count;
    return count;
}

static size_t unpack_some(struct byte_stream *stream, char *bytes, size_t size)
{
    z_stream *zlib = &stream->zlib;
    /* Tapes and object stores pad a file to a whole block. */
    if (!stream->is_inside_member && *zlib->next_in == 0) {
        zlib->next_in++;
        zlib->avail_in--;
        return 0;
    }
    const uInt room = (uInt)MIN(size, CHUNK_BYTES);
    zlib->next_out = (Bytef *)bytes;
    zlib->avail_out = room;
    const int status = inflate(zlib, Z_NO_FLUSH);
    stream->is_inside_member = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        inflateReset(zlib);
    else if (status != Z_OK)
        fail(stream, "the gzip data is damaged");

    stream->unpacked_bytes += room - zlib->avail_out;
    if (stream->unpacked_bytes > UNPACKED_BYTES_MAX)
        fail(stream, "a gzip file is limited to 100 GB unpacked");
    if (stream->unpacked_bytes > MAX(GZIP_ANY_RATIO_BYTES, stream->packed_bytes * GZIP_RATIO_MAX))
        fail(stream, "past 200 MB unpacked, a gzip file is limited to 200 times its packed size; "
                     "if it is meant to be so, unpack it first");
    return room - zlib->avail_out;
}

size_t byte_stream_read(struct byte_stream *stream, char *bytes, size_t size)
{
    size_t count = 0;
    while (count < size && !stream->failed && has_input(stream))
        count += (stream->is_gzip ? unpack_some : copy_some)(stream, bytes + count, size - count);
    if (count < size && stream->is_inside_member) fail(stream, "the gzip data is cut short");
    return stream->failed ? 0 : count;
}

bool byte_stream_failed(const struct byte_stream *stream)
{
    return stream->failed;
}

uint64_t byte_stream_hash(const struct byte_stream *stream)
{
    return XXH3_64bits_digest(stream->hash);
}
