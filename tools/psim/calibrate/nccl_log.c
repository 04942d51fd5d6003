#include "tools/psim/calibrate/nccl_log.h"

#include "sim/data/cells.h"
#include "sim/data/numeral.h"
#include "sim/text/text_file.h"
#include "src/base/id_map.h"

#include <math.h>
#include <string.h>

/* A file may hold several runs, one after another. */
struct nccl_run {
    uint64_t line;
    uint32_t ranks; /* 0 if it lists none. */
    struct nccl_time largest;
    double bus_ratio;
};

struct nccl_reader {
    struct nccl_log *log;
    struct notation notation;
    struct id_map listed_ranks; /* Of the current run. */
    struct nccl_run run, first_run;
    struct nccl_run odd_run; /* The first that is unlike `first_run`; its line is 0 if none is. */
    uint32_t gpus;           /* Of one process, by the first line. */
    uint32_t threads;
    bool has_reduction; /* A row names one. */
    bool has_root;
    bool has_no_in_place; /* Its results are checked only out of place, as in an all-to-all. */
    uint64_t values_sent; /* The largest row's count, in bytes; 0 if its type is unknown. */
    struct nccl_time largest;
    double bus_ratio; /* The largest row's busbw / algbw. */
    char *program;    /* As newer versions name it. */
};

static bool is_whole(const char *word)
{
    return *word && !word[strspn(word, "0123456789")];
}

static uint32_t number_after(const char *line, const char *word)
{
    const char *found = strstr(line, word);
    return found ? (uint32_t)strtoul(found + strlen(word), NULL, 10) : 0;
}

static uint64_t type_bytes(const char *type)
{
    static const struct {
        const char *name;
        uint64_t bytes;
    } types[] = {{"int8", 1},  {"uint8", 1},    {"f8e4m3", 1}, {"f8e5m2", 1},
                 {"half", 2},  {"bfloat16", 2}, {"int32", 4},  {"uint32", 4},
                 {"float", 4}, {"int64", 8},    {"uint64", 8}, {"double", 8}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (text_equal(type, types[i].name)) return types[i].bytes;
    return 0;
}

/* size count type [redop] [root] time algbw busbw errors, and the last four again in place. A
 * launcher may put words of its own in front. */
static void read_row(struct nccl_reader *reader, char *const *words, size_t count)
{
    enum { RESULT_COLUMNS = 8 };
    size_t type = 2;
    while (type < count && type_bytes(words[type]) == 0) type++;
    if (type + RESULT_COLUMNS >= count || !is_whole(words[type - 2]) || !is_whole(words[type - 1]))
        return;
    size_t time = type + 1;
    const bool has_operator = !numeral_survey(words[time], &(struct notation){0});
    time += has_operator;
    const bool has_root_column =
        count - time > RESULT_COLUMNS && (is_whole(words[time]) || strcmp(words[time], "-1") == 0);
    time += has_root_column;
    double results[3];
    for (size_t i = 0; i < 3; i++)
        if (numeral_read(words[time + i], &reader->notation, &results[i]) != NUMERAL_READ) return;
    const struct nccl_time row = {strtoull(words[type - 2], NULL, 10), results[0] * 1e-6};
    if (!(row.seconds > 0 && isfinite(row.seconds)) || row.bytes == 0) return;

    VECTOR_PUSH(reader->log->times, row);
    reader->has_reduction |= has_operator && !text_equal(words[type + 1], "none");
    reader->has_root |= has_root_column && is_whole(words[time - 1]);
    reader->has_no_in_place |= time + RESULT_COLUMNS <= count && is_whole(words[time + 3]) &&
                               text_equal(words[time + 7], "N/A");
    if (row.bytes >= reader->run.largest.bytes) {
        reader->run.largest = row;
        reader->run.bus_ratio = results[2] / results[1];
    }
    if (row.bytes < reader->largest.bytes) return;
    reader->largest = row;
    reader->values_sent = strtoull(words[type - 1], NULL, 10) * type_bytes(words[type]);
    reader->bus_ratio = results[2] / results[1];
}

/* Both bandwidths are printed with two decimals. */
static double ratio_slack(struct nccl_time row)
{
    return 0.002 + 0.02 / ((double)row.bytes / row.seconds * 1e-9);
}

static bool ranks_differ(const struct nccl_run *a, const struct nccl_run *b)
{
    return a->ranks > 0 && b->ranks > 0 && a->ranks != b->ranks;
}

static void end_run(struct nccl_reader *reader)
{
    struct nccl_run *run = &reader->run;
    struct nccl_run *first = &reader->first_run;
    if (run->largest.bytes == 0) return;
    run->ranks = (uint32_t)reader->listed_ranks.count;
    if (first->line == 0) *first = *run;
    const double slack = ratio_slack(run->largest) + ratio_slack(first->largest);
    if (reader->odd_run.line == 0 &&
        (ranks_differ(run, first) || fabs(run->bus_ratio - first->bus_ratio) > slack))
        reader->odd_run = *run;
    if (first->ranks == 0) first->ranks = run->ranks;
    id_map_free(&reader->listed_ranks);
    reader->listed_ranks = (struct id_map){0};
    *run = (struct nccl_run){0};
}

static void refuse_odd_run(const struct nccl_reader *reader, const char *path,
                           struct problems *problems)
{
    const struct nccl_run *odd = &reader->odd_run;
    const struct place place = {path, odd->line};
    if (ranks_differ(odd, &reader->first_run))
        problems_error(
            problems, place,
            "a run of %u ranks starts here, after one of %u; give each a file of its own",
            odd->ranks, reader->first_run.ranks);
    else
        problems_error(problems, place,
                       "by its bus bandwidth, the run that starts here is another test than the "
                       "first, or has another number of ranks; give each a file of its own");
}

static bool is_heading(const char *line)
{
    return strstr(line, "test starting:") || strstr(line, " nGpus ") || strstr(line, " busbw ") ||
           (strstr(line, " Rank ") && strstr(line, " Pid "));
}

static void read_line(struct nccl_reader *reader, char *line, uint64_t number, struct cells *cells)
{
    if (is_heading(line)) end_run(reader);
    if (reader->run.line == 0) reader->run.line = number;
    static const char starting[] = "Collective test starting:";
    const char *program = strstr(line, starting);
    if (program && !reader->program) reader->program = text_copy(program + strlen(starting));
    if (strstr(line, " nGpus ")) {
        reader->gpus = number_after(line, " nGpus ");
        reader->threads = number_after(line, "nThread ");
    }
    if (strstr(line, " Rank ") && strstr(line, " Pid "))
        ++*id_map_at(&reader->listed_ranks, number_after(line, " Rank "));
    if (strchr(line, '#')) return;
    cells_split(cells, line, ' ');
    read_row(reader, cells->items, cells->filled);
}

/* The log of an all-reduce gives itself away by its bus bandwidth, which is 2 (n - 1) / n of the
 * other. In its halves, a row counts the values of one rank's share. */
static const char *settle_operation(const struct nccl_reader *reader)
{
    struct nccl_log *log = reader->log;
    const bool counts_a_share = reader->values_sent < reader->largest.bytes;
    log->passes = counts_a_share ? 1 : 2;
    log->operation = !counts_a_share         ? "all-reduce"
                     : reader->has_reduction ? "reduce-scatter"
                                             : "all-gather";
    const bool is_all_to_all =
        reader->has_no_in_place || (reader->program && strcasestr(reader->program, "alltoall"));
    if (reader->has_root || is_all_to_all || (!counts_a_share && !reader->has_reduction) ||
        (reader->program && strcasestr(reader->program, "sendrecv")))
        return "only all_reduce_perf, all_gather_perf and reduce_scatter_perf go round a ring, and "
               "this is another test";
    const double expected = log->passes * (log->ranks - 1.0) / log->ranks;
    return fabs(reader->bus_ratio - expected) > ratio_slack(reader->largest)
               ? "its bus bandwidth is not that of a ring of so many ranks; give their number with "
                 "--ranks, or the output of all_reduce_perf"
               : NULL;
}

bool nccl_log_read(const char *path, uint32_t ranks, struct nccl_log *log,
                   struct problems *problems)
{
    const size_t errors = problems->error_count;
    struct nccl_reader reader = {log, {.stated = DECIMAL_POINT}};
    struct cells cells = {0};
    struct text_file *file = text_file_open(path, problems);
    for (char *line; file && (line = text_file_next(file));)
        read_line(&reader, line, text_file_place(file).line, &cells);
    if (file) text_file_close(file);
    end_run(&reader);
    if (reader.odd_run.line > 0) refuse_odd_run(&reader, path, problems);

    log->ranks = ranks > 0 ? ranks : reader.first_run.ranks;
    if (log->ranks == 0) log->ranks = reader.gpus * reader.threads;
    const char *wrong =
        log->times.count == 0 ? "it has no row of times, as nccl-tests print them"
        : log->ranks == 0     ? "it does not list its ranks; give their number with --ranks"
        : log->ranks == 1     ? "it shows one rank, which sends nothing; if there were more, "
                                "give their number with --ranks"
                              : settle_operation(&reader);
    if (wrong && problems->error_count == errors)
        problems_error(problems, (struct place){path, 0}, "no network can be fitted: %s", wrong);
    free(cells.items);
    free(reader.program);
    id_map_free(&reader.listed_ranks);
    return problems->error_count == errors;
}
