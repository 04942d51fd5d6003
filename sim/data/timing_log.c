/* Times from a training log: the number that goes with some words, in each line that has them. */
#include "sim/data/log_line.h"
#include "src/base/duration.h"

#include <ctype.h>
#include <string.h>

struct log_reader {
    struct timings *timings;
    struct text_file *file;
    struct notation notation;
    struct rate named_rate;
    bool wants_pace; /* The words are "s/it" or the like, and may follow their number. */
    char *qualifier; /* The word before the first mention: "data" in "data time". */
    bool has_warned;
    bool has_dates;
    size_t first;          /* This file's first timing. */
    size_t epoch_start;    /* A bar redraws no timing before this one. */
    double bar_total;      /* Of the bar that shows the pace; NAN before it. */
    VECTOR(double) labels; /* One for each timing, from `first` on. */
    struct source skips;   /* Only its tally of skipped lines. */
};

/* "time" also finds "data time" and "eval time", which are other things. */
static void check_qualifier(struct log_reader *reader, const char *line, const char *start)
{
    const char *end = start - (start > line && strchr(" /-", start[-1]));
    const char *word = end;
    while (word > line && isalpha((unsigned char)word[-1])) word--;
    char *qualifier = text_copy_part(word, (size_t)(end - word));
    if (!reader->qualifier) reader->qualifier = text_copy(qualifier);
    if (!reader->has_warned && !text_equal(qualifier, reader->qualifier)) {
        const char *words = reader->timings->column;
        problems_warning(reader->timings->problems, text_file_place(reader->file),
                         "'%.40s%s%.60s' is read along with '%.40s%s%.60s'; more words in "
                         "trace(FILE, WORDS) tell them apart",
                         qualifier, *qualifier ? " " : "", words, reader->qualifier,
                         *reader->qualifier ? " " : "", words);
        reader->has_warned = true;
    }
    free(qualifier);
}

static char *read_date(struct log_reader *reader, const char *date, struct timing *timing)
{
    timing->unit_ns = SECOND;
    reader->has_dates = reader->timings->are_moments = true;
    return timings_parse_date(date, &timing->amount)
               ? NULL
               : text_format("'%s' is not a date and time such as 2025-03-01T10:00:00", date);
}

static char *read_number(struct log_reader *reader, const struct mention *mention,
                         struct timing *timing)
{
    struct timings *timings = reader->timings;
    const enum numeral_status status =
        numeral_read(mention->number, &reader->notation, &timing->amount);
    if (status != NUMERAL_READ) return numeral_complaint(mention->number, status);
    if (timing->amount < 0) return text_format("the time '%s' is negative", mention->number);
    if (mention->has_doubtful_unit)
        return text_format("the unit after %s is unclear; write it as in 2min, 2ms or 2min 10s",
                           mention->number);
    if (mention->unit_ns > 0) {
        timing->unit_ns = mention->unit_ns;
        timing->amount += mention->rest_ns / (double)mention->unit_ns;
        return NULL;
    }
    timing->unit_ns =
        timings->unit_ns > 0 ? timings->unit_ns : timings_unit_in_name(timings->column);
    return timings_apply_rate(
        timings, mention->rate.kind == RATE_NONE ? reader->named_rate : mention->rate, timing);
}

/* What is wrong with the mention, in a new string, or NULL. */
static char *read_amount(struct log_reader *reader, const char *line, const struct mention *mention,
                         struct timing *timing)
{
    const char *words = reader->timings->column;
    struct mention second;
    if (log_line_find(line, mention->end, words, &second))
        return text_format(
            "'%.60s' stands before both %s and %s; give more of the words before the "
            "one that is meant",
            words, mention->number, second.number);
    const bool is_date = mention->kind == MENTION_DATE;
    if (reader->labels.count > 0 && is_date != reader->has_dates)
        return text_format("'%.60s' stands before dates in some lines and numbers in others; give "
                           "more of the words before those that are meant",
                           words);
    return is_date ? read_date(reader, mention->number, timing)
                   : read_number(reader, mention, timing);
}

/* Loading and validation draw bars of their own, in the same words. */
static char *check_bar(struct log_reader *reader, struct bar_count bar)
{
    if (isnan(reader->bar_total)) reader->bar_total = bar.total;
    if (bar.total == reader->bar_total) return NULL;
    return text_format("this progress bar counts to %.0f and an earlier one to %.0f; keep only the "
                       "lines of the one that counts training steps",
                       bar.total, reader->bar_total);
}

/* If the newest timing redraws its worker's last step, it takes that one's place. */
static void merge_redraw(struct log_reader *reader)
{
    struct timing *list = reader->timings->list.items;
    const size_t newest = reader->timings->list.count - 1;
    const double *labels = reader->labels.items;
    const double label = labels[newest - reader->first];
    for (size_t i = newest; i-- > reader->epoch_start;) {
        if (list[i].worker != list[newest].worker ||
            islessgreater(labels[i - reader->first], label))
            continue;
        if (list[i].step != list[newest].step) return;
        list[i] = list[newest];
        reader->timings->list.count--;
        reader->labels.count--;
        return;
    }
}

static bool add_timing(struct log_reader *reader, const char *line, const struct mention *mention,
                       bool is_pace)
{
    const struct place place = text_file_place(reader->file);
    struct bar_count bar;
    const bool has_bar =
        log_line_find_tqdm(line, &bar) || (is_pace && log_line_find_keras(line, &bar));
    struct timing timing = {.step = log_line_step(line), .line = place.line};
    /* A bar may count epochs, and name the step beside its time. */
    if (has_bar && (is_pace || isnan(timing.step))) timing.step = bar.done;
    char *wrong = read_amount(reader, line, mention, &timing);
    if (!wrong && has_bar && is_pace) wrong = check_bar(reader, bar);
    if (wrong) {
        problems_error(reader->timings->problems, place, "%s", wrong);
        free(wrong);
        return false;
    }
    const double rank = log_line_rank(line);
    struct label worker;
    snprintf(worker.text, sizeof worker.text, "%.15g", rank);
    if (!timings_add(reader->timings, timing, isnan(rank) ? NULL : worker.text)) return false;
    VECTOR_PUSH(reader->labels, isnan(rank) ? log_line_label(line) : (double)NAN);
    if (has_bar) merge_redraw(reader);
    return true;
}

static bool read_line(struct log_reader *reader, char *line)
{
    const char *words = reader->timings->column;
    struct mention mention;
    log_line_remove_escapes(line);
    line += strspn(line, " \t");
    if (*line == '#') return true;
    if (log_line_find(line, line, words, &mention)) {
        check_qualifier(reader, line, mention.start);
        return add_timing(reader, line, &mention, false);
    }
    if (reader->wants_pace && log_line_find_pace(line, &mention))
        return add_timing(reader, line, &mention, true);
    /* Keras ends every epoch on the same count. */
    if (strncmp(line, "Epoch ", 6) == 0) reader->epoch_start = reader->timings->list.count;
    reader->skips.place = text_file_place(reader->file);
    if (log_line_lacks_value(line, words)) source_skip(&reader->skips);
    return true;
}

/* "3: " may as well number a step or an epoch. It is a rank if two labels share a step. */
static void settle_labels(struct log_reader *reader)
{
    struct timings *timings = reader->timings;
    struct timing *list = timings->list.items + reader->first;
    const double *labels = reader->labels.items;
    bool are_ranks = false, differ = false, recur = false;
    for (size_t i = 1; i < reader->labels.count; i++) {
        const bool is_other = islessgreater(labels[i], labels[i - 1]);
        are_ranks |= is_other && list[i].step == list[i - 1].step;
        differ |= is_other;
        recur |= labels[i] <= labels[i - 1];
    }
    for (size_t i = 0; are_ranks && i < reader->labels.count; i++)
        if (!isnan(labels[i]))
            list[i].worker =
                vocabulary_add(&timings->workers, label_count((uint64_t)labels[i]).text);
    if (!are_ranks && differ && recur)
        problems_warning(timings->problems, (struct place){timings->part->path, list->line},
                         "the lines are read as one worker's; if the number that begins them is a "
                         "rank, write '1:' as '[rank1]:'");
}

static void finish(struct log_reader *reader)
{
    struct timings *timings = reader->timings;
    settle_labels(reader);
    if (!timings->name && reader->skips.skipped_count > 0)
        source_describe_skipped(&reader->skips, &timings->skipped, &timings->skipped_words);
    timings_describe(timings, timings->column, text_format("the lines with '%s'", timings->column));
}

void timings_read_log(struct timings *timings)
{
    struct log_reader reader = {timings,
                                text_file_open(timings->part->path, timings->problems),
                                {.stated = timings->decimal},
                                timings_rate_in_name(timings->column),
                                timings_is_pace(timings->column),
                                .first = timings->list.count,
                                .epoch_start = timings->list.count,
                                .bar_total = NAN};
    if (!reader.file) return;
    for (char *line; (line = text_file_next(reader.file)) && read_line(&reader, line);) continue;
    if (reader.labels.count > 0) finish(&reader);
    timings->part->hash = text_file_hash(reader.file);
    text_file_close(reader.file);
    free(reader.qualifier);
    free(reader.labels.items);
}
