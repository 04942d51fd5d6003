#include "sim/data/call_table.h"

#include "sim/data/cells.h"
#include "sim/data/source.h"
#include "sim/scenario/quantity.h"

#include <string.h>
#include <xxhash.h>

const char *const CALL_COLUMN_NAMES[CALL_COLUMNS] = {"step",  "ranks",  "compute",  "operation",
                                                     "group", "peer",   "elements", "dtype",
                                                     "bytes", "detail", "source"};

enum { CALLS_MAX = 50 * 1000 * 1000, CALL_STEPS_MAX = 1000 * 1000 * 1000 };

struct call_reader {
    struct source source;
    struct cells row;
    size_t columns[CALL_COLUMNS];
    struct call_table *read;
    struct id_map groups, strings; /* From 1, by the hash of the text. */
    VECTOR(uint64_t) ranks;        /* Of this row, ascending. */
    uint64_t total;                /* Of all rows' ranks. */
};

/* A quote before a cell keeps a spreadsheet from running it. */
static const char *cell_of(const struct call_reader *reader, enum call_column column)
{
    const char *cell = reader->columns[column] < reader->row.count
                           ? reader->row.items[reader->columns[column]]
                           : "";
    return cell + (cell[0] == '\'' && cell[1] && strchr("=+-@", cell[1]));
}

static bool refuse_value(struct call_reader *reader, enum call_column column, const char *why)
{
    return source_refuse(&reader->source, "%s '%.40s' %s", CALL_COLUMN_NAMES[column],
                         cell_of(reader, column), why);
}

static int64_t *number_of(struct id_map *map, const char *text)
{
    return id_map_at(map, XXH3_64bits(text, strlen(text)));
}

static const char *keep_text(struct call_reader *reader, enum call_column column)
{
    int64_t *number = number_of(&reader->strings, cell_of(reader, column));
    if (*number == 0) {
        VECTOR_PUSH(reader->read->strings, text_copy(cell_of(reader, column)));
        *number = (int64_t)reader->read->strings.count;
    }
    return reader->read->strings.items[*number - 1];
}

/* Leaves `*count` alone if the cell is empty. */
static bool read_count(struct call_reader *reader, enum call_column column, uint64_t most,
                       uint64_t *count)
{
    const char *cell = cell_of(reader, column);
    if (!*cell) return true;
    *count = strtoull(cell, NULL, 10);
    if (cell[strspn(cell, "0123456789")])
        return refuse_value(reader, column, "is not a whole number");
    return *count <= most || refuse_value(reader, column, "is too large");
}

/* "0-3 7" */
static bool read_ranks(struct call_reader *reader)
{
    const char *cell = cell_of(reader, CALL_RANKS);
    reader->ranks.count = 0;
    for (char *next = (char *)cell; *next; next += strspn(next, " ")) {
        const char *start = next;
        const uint64_t first = strtoull(start, &next, 10);
        const uint64_t last = *next == '-' ? strtoull(next + 1, &next, 10) : first;
        if (next == start || last < first ||
            (reader->ranks.count > 0 && first <= reader->ranks.items[reader->ranks.count - 1]))
            return refuse_value(reader, CALL_RANKS, "are not ascending numbers, such as 0-3 7");
        if (last >= reader->read->list.ranks)
            return refuse_value(reader, CALL_RANKS, "go beyond [cluster] trainers");
        for (uint64_t rank = first; rank <= last; rank++) VECTOR_PUSH(reader->ranks, rank);
    }
    reader->total += reader->ranks.count;
    if (reader->total > CALLS_MAX)
        return source_refuse(&reader->source, "a table is limited to 50,000,000 calls");
    return reader->ranks.count > 0 || refuse_value(reader, CALL_RANKS, "name no rank");
}

static bool add_group(struct call_reader *reader)
{
    struct call_list *list = &reader->read->list;
    int64_t *number = number_of(&reader->groups, cell_of(reader, CALL_GROUP));
    if (*number > 0) return refuse_value(reader, CALL_GROUP, "is defined twice");
    *number = (int64_t)list->groups.count + 1;
    VECTOR_PUSH(
        list->groups,
        (struct group){keep_text(reader, CALL_GROUP), keep_text(reader, CALL_DETAIL),
                       (uint32_t)reader->ranks.count,
                       memory_copy(reader->ranks.items, reader->ranks.count, sizeof(uint64_t))});
    return true;
}

static int compare_members(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left;
    const uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static bool is_member(const struct group *group, uint64_t rank)
{
    return bsearch(&rank, group->members, group->size, sizeof rank, compare_members) != NULL;
}

static bool read_operation(struct call_reader *reader, struct operation *operation)
{
    size_t kind = 0;
    while (kind <= OP_UNKNOWN &&
           !text_equal(OPERATION_NAMES[kind], cell_of(reader, CALL_OPERATION)))
        kind++;
    if (kind > OP_UNKNOWN)
        return refuse_value(reader, CALL_OPERATION,
                            "is not `group`, a collective, `send` or `recv`");
    const int64_t group = *number_of(&reader->groups, cell_of(reader, CALL_GROUP));
    if (group == 0) return refuse_value(reader, CALL_GROUP, "is not defined by an earlier row");
    *operation = (struct operation){.group = (uint64_t)group - 1,
                                    .kind = (enum operation_kind)kind,
                                    .elements = UINT64_MAX,
                                    .dtype = keep_text(reader, CALL_DTYPE),
                                    .detail = keep_text(reader, CALL_DETAIL),
                                    .source = keep_text(reader, CALL_SOURCE)};
    const bool is_read =
        read_count(reader, CALL_ELEMENTS, UINT64_C(1) << 52, &operation->elements) &&
        read_count(reader, CALL_BYTES, UINT64_C(1) << 52, &operation->bytes);
    operation->elements++;
    return is_read;
}

static bool add_call(struct call_reader *reader)
{
    struct call_list *list = &reader->read->list;
    struct listed_call call = {0};
    uint64_t step = 1;
    uint64_t peer = NO_NODE;
    struct text why = {0};
    const char *compute = cell_of(reader, CALL_COMPUTE);
    const bool is_timed = !*compute || parse_duration(compute, &call.compute_ns, &why);
    free(why.items);
    if (!is_timed) return refuse_value(reader, CALL_COMPUTE, "is not a duration, such as 20ms");
    if (!read_operation(reader, &call.operation) ||
        !read_count(reader, CALL_STEP, CALL_STEPS_MAX, &step) ||
        !read_count(reader, CALL_PEER, list->ranks - 1, &peer))
        return false;
    const struct group *group = &list->groups.items[call.operation.group];
    const bool has_peer =
        call.operation.kind == OP_SEND || (call.operation.kind == OP_RECV && peer != NO_NODE);
    if (has_peer && !is_member(group, peer))
        return refuse_value(reader, CALL_PEER, "is not in the group");
    call.step = (uint32_t)MAX(1, step);
    call.peer = has_peer ? (uint32_t)peer : NO_NODE;
    for (size_t i = 0; i < reader->ranks.count; i++) {
        if (!is_member(group, reader->ranks.items[i]))
            return refuse_value(reader, CALL_RANKS, "are not all in the group");
        VECTOR_PUSH(list->programs[reader->ranks.items[i]].calls, (uint32_t)list->calls.count);
    }
    VECTOR_PUSH(list->calls, call);
    return true;
}

/* Returns the separator, or 0 after an error. The cells hold spaces, so it is never one of those.
 */
static char read_header(struct call_reader *reader)
{
    char *line = source_next(&reader->source);
    if (!line) return 0;
    const char *mark = strpbrk(line, ",;\t");
    const char separator = *(mark ? mark : ",");
    cells_split(&reader->row, line, separator);
    for (size_t i = 0; i < CALL_COLUMNS; i++) {
        reader->columns[i] = SIZE_MAX;
        for (size_t at = 0; at < reader->row.count; at++)
            if (text_equal(reader->row.items[at], CALL_COLUMN_NAMES[i])) reader->columns[i] = at;
        if (reader->columns[i] != SIZE_MAX ||
            (i != CALL_RANKS && i != CALL_OPERATION && i != CALL_GROUP))
            continue;
        source_refuse(&reader->source, "a table of calls needs a column '%s'",
                      CALL_COLUMN_NAMES[i]);
        return 0;
    }
    return separator;
}

static void read_rows(struct call_reader *reader)
{
    const char separator = read_header(reader);
    for (char *line; separator && (line = source_next(&reader->source));) {
        reader->read->hash = XXH3_64bits_withSeed(line, strlen(line), reader->read->hash);
        cells_split(&reader->row, line, separator);
        if (reader->row.filled > 0 && read_ranks(reader))
            (text_equal(cell_of(reader, CALL_OPERATION), "group") ? add_group : add_call)(reader);
    }
}

struct call_table *call_table_read(const char *path, uint32_t ranks, struct problems *problems)
{
    struct call_reader reader = {.read = NEW(struct call_table)};
    reader.read->list =
        (struct call_list){.programs = NEW_ARRAY(struct rank_program, ranks), .ranks = ranks};
    if (source_open(&reader.source, path, DECIMAL_POINT, problems)) read_rows(&reader);
    if (source_failed(&reader.source)) {
        call_table_destroy(reader.read);
        reader.read = NULL;
    }
    source_close(&reader.source);
    id_map_free(&reader.groups);
    id_map_free(&reader.strings);
    free(reader.ranks.items);
    free(reader.row.items);
    return reader.read;
}

void call_table_destroy(struct call_table *table)
{
    if (!table) return;
    for (size_t i = 0; i < table->list.groups.count; i++)
        free((void *)table->list.groups.items[i].members);
    for (uint32_t rank = 0; rank < table->list.ranks; rank++)
        free(table->list.programs[rank].calls.items);
    for (size_t i = 0; i < table->strings.count; i++) free(table->strings.items[i]);
    free(table->list.groups.items);
    free(table->list.calls.items);
    free(table->list.programs);
    free(table->strings.items);
    free(table);
}
