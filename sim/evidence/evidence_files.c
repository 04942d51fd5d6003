/* Finds the files, and tells by their first bytes what each is. */
#include "sim/evidence/evidence_readers.h"

#include "sim/evidence/json_stream.h"
#include "sim/evidence/pickle.h"
#include "src/base/fatal.h"

#include "sim/evidence/text_shape.h"
#include <errno.h>
#include <fts.h>
#include <sys/stat.h>
#include <xxhash.h>

enum { HEAD_BYTES = 4096, PICKLE_BYTES_MAX = 500 * 1000 * 1000, PICKLE_START = 0x80 };

enum file_naming {
    NAMED_AS_DUMP,
    NAMED_AS_TRACE,
    NAMED_AS_LOG,
    NAMED_AS_RECORDER,
    NAMED_FOR_RANK,
    IN_RANKS_FOLDER,
    NAMINGS
};

/* The rank is in the second group. A number in a name is as often a job's, a host's or a day's, so
 * only a dump's is taken without a word to vouch for it. */
static const char *const NAME_SHAPES[NAMINGS] = {
    [NAMED_AS_DUMP] = "(^|[^0-9])([0-9]+)(\\.(json|pkl|pickle|bin|dump|gz))*$",
    [NAMED_AS_TRACE] = "(rank|worker|trainer)[-_.]?([0-9]+)[^/]*$",
    [NAMED_AS_LOG] = ("(rank[-_.]?|worker[-_.]?|trainer[-_.]?|(^|/)(log|std(err|out))[-_.]?|"
                      "workerlog\\.|/)([0-9]{1,4})"
                      "([-_.](log|txt|err|out|stderr|stdout|gz)|/std(err|out))*$"),
    [NAMED_AS_RECORDER] = "(trace_(rank_)?|dump_|(^|/)rank_)([0-9]+)(\\.(json|pkl|pickle|gz))*$",
    [NAMED_FOR_RANK] = "(^|[^a-z])rank[-_.]?([0-9]+)[^/]*$",
    [IN_RANKS_FOLDER] = "(^|/)rank[-_.]?([0-9]+)/[^/]*$"};
static const size_t RANK_GROUPS[NAMINGS] = {2, 2, 5, 4, 2, 2};

struct file_reading {
    struct evidence *evidence;
    struct datum_arena arena;
    VECTOR(char) bytes;
};

static struct file_reading *begin_reading(struct evidence *evidence)
{
    struct file_reading *reading = NEW(struct file_reading);
    reading->evidence = evidence;

    return reading;
}

static void end_reading(struct file_reading *reading)
{

    datum_arena_free(&reading->arena);
    free(reading->bytes.items);
    free(reading);
}

static uint32_t rank_in_name(enum file_naming naming, const char *name)
{
    regmatch_t groups[SHAPE_GROUPS_MAX];
    if (!shape_matches(NAME_SHAPES[naming], REG_ICASE, name, groups)) return NO_RANK;
    const unsigned long rank = strtoul(name + groups[RANK_GROUPS[naming]].rm_so, NULL, 10);
    return rank < EVIDENCE_RANKS_MAX ? (uint32_t)rank : NO_RANK;
}

static uint32_t rank_of_dump(const char *file)
{
    static const enum file_naming surest_first[] = {NAMED_FOR_RANK, IN_RANKS_FOLDER, NAMED_AS_DUMP};
    uint32_t rank = NO_RANK;
    for (size_t i = 0; i < COUNT_OF(surest_first) && rank == NO_RANK; i++)
        rank = rank_in_name(surest_first[i], file);
    return rank;
}

static bool is_archive(const struct file_reading *reading)
{
    enum { TAR_MAGIC_AT = 257 };
    return reading->bytes.count > TAR_MAGIC_AT &&
           strncmp(reading->bytes.items + TAR_MAGIC_AT, "ustar", 5) == 0;
}

static bool head_holds(const struct file_reading *reading, const char *const *words)
{
    const size_t size = MIN(reading->bytes.count, HEAD_BYTES);
    for (; *words; words++)
        if (memmem(reading->bytes.items, size, *words, strlen(*words))) return true;
    return false;
}

static const char *const DUMP_WORDS[] = {"pg_config",        "pg_status",    "profiling_name",
                                         "comm_lib_version", "nccl_version", NULL};
static const char *const TRACE_WORDS[] = {"\"traceEvents\"", "\"schemaVersion\"", "\"ph\"", NULL};

static char *parse_pickle(struct file_reading *reading, struct byte_stream *stream,
                          struct datum *top)
{
    for (size_t got = 1; got > 0; reading->bytes.count += got) {
        if (reading->bytes.count > PICKLE_BYTES_MAX)
            return text_copy("a pickle is limited to 500 MB");
        VECTOR_RESERVE(reading->bytes, reading->bytes.count + (1 << 20));
        got = byte_stream_read(stream, reading->bytes.items + reading->bytes.count, 1 << 20);
    }
    return pickle_parse(reading->bytes.items, reading->bytes.count, &reading->arena, top);
}

static void note_unusable(struct file_reading *reading, const char *file, char *why, bool is_dump)
{
    const uint32_t rank = is_dump ? rank_of_dump(file) : NO_RANK;
    if (rank != NO_RANK) evidence_rank(reading->evidence, rank)->is_damaged = true;
    VECTOR_PUSH(reading->evidence->unusable, (struct unusable_file){file, why});
}

/* Where JSON begins, after a byte-order mark and blanks; NULL if it is not JSON. */
static const char *json_start(const struct file_reading *reading)
{
    const char *start = reading->bytes.items;
    if (strncmp(start, "\xef\xbb\xbf", 3) == 0) start += 3;
    start += strspn(start, " \t\r\n");
    const char *second = *start ? start + 1 + strspn(start + 1, " \t\r\n") : start;
    return (*start == '{' && *second == '"') || (*start == '[' && *second == '{') ? start : NULL;
}

/* Returns false if the file is neither a dump nor a trace. */
static bool read_data(struct file_reading *reading, struct byte_stream *stream, const char *file,
                      const struct problems *problems)
{
    const char *json = json_start(reading);
    const bool is_pickle =
        reading->bytes.count > 0 && (unsigned char)reading->bytes.items[0] == PICKLE_START;
    const bool is_trace = json && head_holds(reading, TRACE_WORDS);
    const bool is_named = rank_in_name(NAMED_AS_RECORDER, file) != NO_RANK;
    const bool is_dump =
        !is_trace && (json || is_pickle) && (is_named || head_holds(reading, DUMP_WORDS));
    if (!is_trace && !is_dump) {
        const bool is_spoilt = is_named && (reading->bytes.count < 2 ||
                                            strlen(reading->bytes.items) < reading->bytes.count);
        if (is_spoilt)
            note_unusable(
                reading, file,
                text_copy(reading->bytes.count ? "it is neither a pickle nor JSON" : "it is empty"),
                true);
        return is_spoilt;
    }
    struct datum top = {DATUM_NONE};
    datum_rewind(&reading->arena, (struct datum_mark){0});
    char *why =
        is_pickle
            ? parse_pickle(reading, stream, &top)
            : json_stream_parse(json, reading->bytes.count - (size_t)(json - reading->bytes.items),
                                stream, trace_event_matters, &reading->arena, &top);
    if (problems->error_count > 0) {
        free(why);
        why = text_copy(problems->list.items[0].message);
    } else if (!why && datum_is_dump(top)) {
        why = dump_read(reading->evidence, file, rank_of_dump(file), top);
    } else if (!why && datum_is_trace(top)) {
        why = profile_read(reading->evidence, file, rank_in_name(NAMED_AS_TRACE, file), top);
    } else if (!why) {
        reading->evidence->passed_over++;
    }
    if (why) note_unusable(reading, file, why, is_dump);
    return true;
}

static void read_file(struct file_reading *reading, const char *path, const char *name)
{
    struct problems problems = {0};
    const char *file = evidence_string(reading->evidence, name);
    struct byte_stream *stream = byte_stream_open(path, &problems);
    VECTOR_RESERVE(reading->bytes, HEAD_BYTES + 1);
    reading->bytes.count = stream ? byte_stream_read(stream, reading->bytes.items, HEAD_BYTES) : 0;
    reading->bytes.items[reading->bytes.count] = '\0';
    if (problems.error_count > 0) {
        note_unusable(reading, file, text_copy(problems.list.items[0].message),
                      rank_in_name(NAMED_AS_RECORDER, file) != NO_RANK);
    } else if (is_archive(reading)) {
        note_unusable(reading, file, text_copy("it is a tar archive; unpack it first"), false);
    } else if (!read_data(reading, stream, file, &problems)) {
        char *why = log_read(reading->evidence, path, file, rank_in_name(NAMED_AS_LOG, file));
        if (why) note_unusable(reading, file, why, false);
    }
    if (stream) byte_stream_close(stream);
    problems_free(&problems);
}

void evidence_read_file(struct evidence *evidence, const char *path, const char *name)
{
    struct file_reading *reading = begin_reading(evidence);
    read_file(reading, path, name);
    end_reading(reading);
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static void visit(struct file_reading *reading, const FTSENT *entry, struct id_map *seen,
                  struct problems *problems)
{
    const bool is_given = entry->fts_level == FTS_ROOTLEVEL;
    if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP || entry->fts_info == FTS_DC) return;
    if (entry->fts_info == FTS_F) {
        /* A file may be reached by two paths. Under another name, it is another rank's. */
        const char *name = basename(entry->fts_path);
        const uint64_t identity = XXH3_64bits_withSeed(
            name, strlen(name),
            entry->fts_statp->st_ino ^ (uint64_t)entry->fts_statp->st_dev << 40);
        if ((*id_map_at(seen, identity))++ == 0)
            read_file(reading, entry->fts_path, entry->fts_path);
    } else if (entry->fts_info == FTS_DEFAULT && is_given) {
        problems_error(problems, (struct place){entry->fts_path, 0},
                       "is no file or folder; save it as a file first");
    } else if (is_given) {
        errno = entry->fts_errno ? entry->fts_errno : ENOENT;
        problems_errno(problems, (struct place){entry->fts_path, 0}, "cannot be read");
    } else if (entry->fts_errno) {
        note_unusable(reading, evidence_string(reading->evidence, entry->fts_path),
                      text_copy(strerror(entry->fts_errno)), false);
    } else {
        reading->evidence->passed_over++;
    }
}

void evidence_read(struct evidence *evidence, const char *const *paths, size_t count,
                   struct problems *problems)
{
    struct file_reading *reading = begin_reading(evidence);
    struct id_map seen = {0};
    for (size_t i = 0; i < count; i++) {
        char *const roots[] = {text_copy(paths[i]), NULL};
        FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, compare_names);
        if (!walk) problems_errno(problems, (struct place){paths[i], 0}, "cannot be read");
        for (const FTSENT *entry; walk && (entry = fts_read(walk));)
            visit(reading, entry, &seen, problems);
        if (walk) fts_close(walk);
        free(roots[0]);
    }
    id_map_free(&seen);
    end_reading(reading);
}
