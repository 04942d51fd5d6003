/* Logs, of one rank or of many: the lines that log_patterns.c knows become notes. */
#include "sim/evidence/evidence_readers.h"

#include "sim/evidence/log_patterns.h"
#include "sim/evidence/text_shape.h"
#include "sim/text/text_file.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"

enum {
    LINE_BYTES_READ = 2000,
    NOTES_MAX = 1000 * 1000,
    LINES_SURVEYED = 5000, /* For the ranks that a file holds, where that takes an expression. */
    CONTEXT_LINES = 2000,
    LAST_LINES = 3,
};

struct log_scan {
    struct evidence *evidence;
    const char *file;
    uint32_t owner; /* Whose the file is, or NO_RANK. */
    uint64_t line;
    bool has_prefixes;
    uint32_t first_writer;
    size_t first_note;
    enum log_context context;
    uint64_t context_line;
    uint32_t subject;
    uint64_t open_tracebacks;
    struct id_map tracebacks; /* 1 for each writer that is in one. */
    size_t stall_notes;       /* Where those of the last stall report begin, or SIZE_MAX. */
};

static uint32_t rank_at(const char *digits)
{
    const unsigned long rank = strtoul(digits, NULL, 10);
    return rank < EVIDENCE_RANKS_MAX ? (uint32_t)rank : NO_RANK;
}

static void note_writer(struct log_scan *scan, uint32_t rank)
{
    if (scan->first_writer == NO_RANK) scan->first_writer = rank;
    scan->evidence->has_shared_log |= rank != NO_RANK && rank != scan->first_writer;
}

static uint32_t find_writer(struct log_scan *scan, const char *line)
{
    regmatch_t groups[SHAPE_GROUPS_MAX];
    /* In a rank's own file, a number at the start of a line is more likely something else. */
    for (size_t i = 0; i < (scan->owner == NO_RANK ? LOG_PREFIX_COUNT : SURE_PREFIX_COUNT); i++) {
        if (i == 0 ? !strstr(line, "[rank") : !strchr("[ 0123456789Rr", *line)) continue;
        if (!shape_matches(LOG_PREFIXES[i], 0, line, groups)) continue;
        const uint32_t rank = rank_at(line + groups[1].rm_so);
        if (rank != NO_RANK && i < SURE_PREFIX_COUNT)
            evidence_rank(scan->evidence, rank)->has_log = true;
        if (rank != NO_RANK && rank < scan->evidence->ranks.count)
            scan->evidence->ranks.items[rank].has_log = true;
        note_writer(scan, rank);
        scan->has_prefixes |= rank != scan->owner;
        return rank;
    }
    return scan->subject != NO_RANK ? scan->subject : scan->owner;
}

/* What a line says beyond its note. */
struct log_extras {
    char *names;
    char *operation;
};

static void capture(struct log_scan *scan, char letter, char *text, struct log_note *note,
                    struct log_extras *extras)
{
    const uint64_t number = *text == '-' ? 0 : MIN(strtoull(text, NULL, 10), UINT64_C(1) << 48);
    char **kept = NULL;
    switch (letter) {
    case 'r':
        note->is_hearsay = note->rank != NO_RANK && note->rank != rank_at(text);
        note->rank = rank_at(text);
        break;
    case 'R': note->rank = note->rank == NO_RANK ? rank_at(text) : note->rank; break;
    case 'l': note->group_rank = rank_at(text); break;
    case 'n': note->named = rank_at(text); break;
    case 's': note->sequence = (uint32_t)number; break;
    case 'e': note->elements = 1 + number; break;
    case 'm': note->timeout_ns = time_from_double((double)number * (double)MILLISECOND); break;
    case 't': note->timeout_ns = time_from_double((double)number * (double)SECOND); break;
    case 'q': note->enqueued = (uint32_t)number; break;
    case 'c': note->completed = (uint32_t)number; break;
    case 'G':
    case 'g':
        note->group = evidence_string(scan->evidence, text);
        note->is_local_group = letter == 'G';
        break;
    case 'd': note->group_description = evidence_string(scan->evidence, text); break;
    case 'x': note->detail = evidence_string(scan->evidence, text); break;
    case 'w':
        if (number <= EVIDENCE_RANKS_MAX)
            scan->evidence->stated_size = MAX(scan->evidence->stated_size, (uint32_t)number);
        break;
    case 'N': kept = &extras->names; break;
    case 'M': note->members = evidence_string(scan->evidence, text); break;
    case 'o': kept = &extras->operation; break;
    default: break;
    }
    if (kept) *kept = text_copy(text);
}

static bool read_pattern(struct log_scan *scan, const struct log_pattern *pattern, const char *line,
                         struct log_note *note, struct log_extras *extras)
{
    regmatch_t groups[SHAPE_GROUPS_MAX];
    if (!shape_matches(pattern->shape, 0, line, groups)) return false;
    for (size_t i = 0; pattern->captures[i]; i++) {
        const regmatch_t group = groups[i + 1];
        if (group.rm_so < 0) continue;
        char *text = text_copy_part(line + group.rm_so, (size_t)(group.rm_eo - group.rm_so));
        capture(scan, pattern->captures[i], text, note, extras);
        free(text);
    }
    return true;
}

static void add_note(struct log_scan *scan, struct log_note note, const char *line,
                     const struct log_extras *extras)
{
    struct evidence *evidence = scan->evidence;
    struct log_extras none = {0};
    for (size_t i = 0; i < GROUP_PATTERN_COUNT && !note.group; i++)
        if (strstr(line, GROUP_PATTERNS[i].clue))
            read_pattern(scan, &GROUP_PATTERNS[i], line, &note, &none);
    if (note.rank == NO_RANK) note.rank = note.group_rank;
    if (!note.is_hearsay) note_writer(scan, note.rank);
    if (extras->operation) note.operation = operation_kind_named(extras->operation);
    if (extras->operation && !operation_has_one_size(extras->operation)) note.elements = 0;
    /* Its members are ranks of the job, heard from or not. */
    if (note.members) evidence_group(evidence, note.group, "", note.members, strlen(note.members));
    note.text = evidence_string(evidence, line);
    char *rest = extras->names;
    do {
        if (rest) note.named = rank_at(strsep(&rest, ","));
        if (evidence->notes.count < NOTES_MAX) VECTOR_PUSH(evidence->notes, note);
    } while (rest);
}

static bool is_within(const struct log_scan *scan, enum log_context context, uint32_t writer)
{
    if (context == IN_TRACEBACK) return id_map_get(&scan->tracebacks, writer);
    return context == IN_ANY || context == scan->context;
}

static void set_traceback(struct log_scan *scan, uint32_t writer, bool is_open)
{
    int64_t *was_open = id_map_at(&scan->tracebacks, writer);
    scan->open_tracebacks += (uint64_t)(is_open - *was_open);
    *was_open = is_open;
    if (is_open) scan->context_line = scan->line;
}

static void begin_context(struct log_scan *scan, const struct log_pattern *pattern, uint32_t writer)
{
    if (pattern->then == IN_TRACEBACK) {
        set_traceback(scan, writer, true);
        return;
    }
    scan->context = pattern->then;
    scan->context_line = scan->line;
    scan->subject = NO_RANK;
    if (pattern->then != IN_STALL_REPORT) return;
    /* Horovod reports a stall every minute, and only its last word counts. */
    size_t kept = MIN(scan->stall_notes, scan->evidence->notes.count);
    for (size_t i = kept; i < scan->evidence->notes.count; i++)
        if (scan->evidence->notes.items[i].kind != NOTE_MISSES_RANK)
            scan->evidence->notes.items[kept++] = scan->evidence->notes.items[i];
    scan->stall_notes = scan->evidence->notes.count = kept;
}

static bool try_pattern(struct log_scan *scan, const struct log_pattern *pattern, const char *line,
                        uint32_t writer)
{
    struct log_note note = {.kind = pattern->kind,
                            .rank = writer,
                            .named = NO_RANK,
                            .group_rank = NO_RANK,
                            .file = scan->file,
                            .line = scan->line,
                            .operation = OP_WAIT};
    struct log_extras extras = {0};
    if (pattern->within >= IN_FAILURES) note.rank = scan->subject;
    if (!read_pattern(scan, pattern, line, &note, &extras)) return false;
    if (pattern->effect == EFFECT_CONTEXT) begin_context(scan, pattern, writer);
    if (pattern->effect == EFFECT_SUBJECT) scan->subject = note.rank;
    if (pattern->effect == EFFECT_NOTE) add_note(scan, note, line, &extras);
    if (pattern->effect != EFFECT_CONTEXT && scan->open_tracebacks > 0)
        set_traceback(scan, writer, false);
    free(extras.names);
    free(extras.operation);
    return true;
}

/* Cuts the line, and drops the codes that colour it. */
static void tidy_line(char *line)
{
    line[strnlen(line, LINE_BYTES_READ)] = '\0';
    for (char *code = line; (code = strstr(code, "\x1b["));) {
        const char *end = code + 2 + strspn(code + 2, "0123456789;");
        if (*end == 'm')
            memmove(code, end + 1, strlen(end + 1) + 1);
        else
            code++;
    }
}

static void read_line(struct log_scan *scan, char *line)
{
    tidy_line(line);
    line = text_trim(line);
    if (scan->line > scan->context_line + CONTEXT_LINES &&
        (scan->context || scan->open_tracebacks)) {
        scan->context = IN_ANY;
        scan->subject = NO_RANK;
        scan->open_tracebacks = 0;
        id_map_free(&scan->tracebacks);
        scan->tracebacks = (struct id_map){0};
    }
    bool has_writer = scan->line <= LINES_SURVEYED || scan->open_tracebacks > 0;
    uint32_t writer = has_writer && *line ? find_writer(scan, line) : scan->owner;
    for (size_t i = 0; i < LOG_PATTERN_COUNT; i++) {
        const struct log_pattern *pattern = &LOG_PATTERNS[i];
        if (!is_within(scan, pattern->within, writer) || !strstr(line, pattern->clue)) continue;
        if (!has_writer) writer = find_writer(scan, line);
        has_writer = true;
        if (try_pattern(scan, pattern, line, writer) && !pattern->goes_on) return;
    }
}

/* PyTorch puts the rank before an error that nothing has caught. Any other may have been printed
 * and survived, unless the log ends soon after. */
static void drop_survived_errors(const struct log_scan *scan)
{
    struct evidence *evidence = scan->evidence;
    size_t kept = scan->first_note;
    for (size_t i = kept; i < evidence->notes.count; i++) {
        const struct log_note *note = &evidence->notes.items[i];
        const uint64_t allowed = scan->context >= IN_FAILURES ? CONTEXT_LINES : LAST_LINES;
        if (note->kind != NOTE_RAISED || strstr(note->text, "[rank") ||
            note->line + allowed >= scan->line)
            evidence->notes.items[kept++] = *note;
    }
    evidence->notes.count = kept;
}

char *log_read(struct evidence *evidence, const char *path, const char *file, uint32_t rank)
{
    struct problems problems = {0};
    struct log_scan scan = {evidence,
                            file,
                            rank,
                            .first_note = evidence->notes.count,
                            .first_writer = NO_RANK,
                            .subject = NO_RANK,
                            .stall_notes = SIZE_MAX};
    struct text_file *text = text_file_open(path, &problems);
    for (char *line; text && (line = text_file_next(text));) {
        scan.line++;
        read_line(&scan, line);
    }
    drop_survived_errors(&scan);
    const bool has_notes = evidence->notes.count > scan.first_note;
    const bool is_ranks_own = rank != NO_RANK && !scan.has_prefixes && problems.error_count == 0;
    if (is_ranks_own) evidence_rank(evidence, rank)->has_log = true;
    evidence->logs += has_notes;
    evidence->passed_over += !has_notes;
    evidence->quiet_logs += !has_notes && is_ranks_own;
    char *why = NULL;
    regmatch_t groups[SHAPE_GROUPS_MAX];
    const bool is_meant_as_log =
        has_notes || (rank != NO_RANK && scan.line > 0) ||
        shape_matches("\\.(log|out|err)(\\.gz)?$", REG_ICASE, file, groups);
    if (problems.error_count > 0 && is_meant_as_log)
        why = text_format("after line %llu: %s", (unsigned long long)scan.line,
                          problems.list.items[0].message);
    if (text) text_file_close(text);
    problems_free(&problems);
    id_map_free(&scan.tracebacks);
    return why;
}
