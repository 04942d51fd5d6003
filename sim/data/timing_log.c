/* Times from a training log: the number that follows some words, in each line that has them. */
#include "sim/data/timings.h"
#include "sim/scenario/quantity.h"

#include <ctype.h>
#include <string.h>

enum { WORD_BYTES = 64 };

/* Where the words stand in a line, and what follows them. */
struct mention {
    const char *start;
    const char *end;
    char number[WORD_BYTES];
    int64_t unit_ns; /* Written beside the number, or 0. */
};

struct log_reader {
    struct timings *timings;
    struct text_file *file;
    struct notation notation;
    char *qualifier; /* The word before the first mention: "data" in "data time". */
    bool has_warned;
    size_t count;
};

static bool is_word_part(char c)
{
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

/* Colours come as ESC [ ... letter. */
static void remove_escapes(char *line)
{
    for (char *escape; (escape = strstr(line, "\033["));) {
        const char *end = escape + 2 + strspn(escape + 2, "0123456789;?");
        end += *end != '\0';
        memmove(escape, end, strlen(end) + 1);
        line = escape;
    }
}

/* What follows `words` at the start of `text`, or NULL. Case and the width of gaps do not count. */
static const char *after_words(const char *text, const char *words)
{
    for (; *words; words++) {
        if (*words == ' ')
            text += strspn(text, " \t");
        else if (tolower((unsigned char)*text++) != tolower((unsigned char)*words))
            return NULL;
    }
    return is_word_part(words[-1]) && is_word_part(*text) ? NULL : text;
}

static int64_t take_unit(const char **text)
{
    size_t length = 0;
    while (is_word_part((*text)[length])) length++;
    char *word = text_copy_part(*text, length);
    /* In "0.5 min: 0.4" the word names the next number. */
    const int64_t unit_ns =
        (*text)[length] == ':' || (*text)[length] == '=' ? 0 : time_unit_ns(word);
    free(word);
    if (unit_ns > 0) *text += length;
    return unit_ns;
}

/* Reads ": 910.5", " (ms) = 910.5", "': 0.91" or " 910ms". */
static bool take_number(const char *text, struct mention *mention)
{
    static const char joints[] = " \t:=\"'";
    text += strspn(text, joints);
    if (*text == '(' || *text == '[') {
        text++;
        mention->unit_ns = take_unit(&text);
        if (mention->unit_ns == 0 || (*text != ')' && *text != ']')) return false;
        text += 1 + strspn(text + 1, joints);
    }
    if (strncmp(text, "..", 2) == 0) text += strspn(text, ". :");
    const char *end = text + (*text == '-' || *text == '+');
    if (!isdigit((unsigned char)end[*end == '.'])) return false;
    while (isdigit((unsigned char)*end) ||
           (*end && strchr(".,:", *end) && isdigit((unsigned char)end[1])))
        end++;
    if (tolower((unsigned char)*end) == 'e') {
        const char *exponent = end + 1 + (end[1] == '-' || end[1] == '+');
        if (isdigit((unsigned char)*exponent)) end = exponent + strspn(exponent, "0123456789");
    }
    snprintf(mention->number, sizeof mention->number, "%.*s", (int)MIN(end - text, WORD_BYTES - 1),
             text);
    end += *end == ' ';
    const int64_t unit_ns = take_unit(&end);
    if (mention->unit_ns == 0) mention->unit_ns = unit_ns;
    mention->end = end;
    return true;
}

/* The first mention from `from` on. */
static bool find_mention(const char *line, const char *from, const char *words,
                         struct mention *mention)
{
    for (const char *c = from; *c; c++) {
        if (c > line && is_word_part(c[-1]) && is_word_part(*words)) continue;
        const char *after = after_words(c, words);
        *mention = (struct mention){c};
        if (after && take_number(after, mention)) return true;
    }
    return false;
}

static double find_step(const char *line)
{
    struct mention mention;
    for (const char *const *name = STEP_NAMES; *name; name++)
        if (find_mention(line, line, *name, &mention)) return strtod(mention.number, NULL);
    return NAN;
}

/* torchrun begins each rank's lines with "[rank3]:" or "[default3]:". */
static const char *find_rank(const char *line, struct label *rank)
{
    if (*line != '[') return NULL;
    const size_t stem = strncasecmp(line, "[rank", 5) == 0      ? 5
                        : strncasecmp(line, "[default", 8) == 0 ? 8
                                                                : 0;
    char *end = NULL;
    *rank = label_count(strtoull(line + stem, &end, 10));
    return stem > 0 && end > line + stem && *end == ']' ? rank->text : NULL;
}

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

/* What is wrong with the mention, in a new string, or NULL. */
static char *read_amount(struct log_reader *reader, const char *line, const struct mention *mention,
                         double *amount)
{
    const char *words = reader->timings->column;
    struct mention second;
    if (find_mention(line, mention->end, words, &second))
        return text_format(
            "'%.60s' stands before both %s and %s; give more of the words before the "
            "one that is meant",
            words, mention->number, second.number);
    const enum numeral_status status = numeral_read(mention->number, &reader->notation, amount);
    if (status != NUMERAL_READ) return numeral_complaint(mention->number, status);
    return *amount < 0 ? text_format("the time '%s' is negative", mention->number) : NULL;
}

static bool read_line(struct log_reader *reader, char *line)
{
    struct timings *timings = reader->timings;
    struct mention mention;
    remove_escapes(line);
    line += strspn(line, " \t");
    if (*line == '#' || !find_mention(line, line, timings->column, &mention)) return true;
    const struct place place = text_file_place(reader->file);
    struct timing timing = {
        .unit_ns = mention.unit_ns, .step = find_step(line), .line = place.line};
    char *wrong = read_amount(reader, line, &mention, &timing.amount);
    if (wrong) {
        problems_error(timings->problems, place, "%s", wrong);
        free(wrong);
        return false;
    }
    check_qualifier(reader, line, mention.start);
    if (timing.unit_ns == 0) timing.unit_ns = timings->unit_ns;
    if (timing.unit_ns == 0) timing.unit_ns = timings_unit_in_name(timings->column);
    struct label rank;
    reader->count++;
    return timings_add(timings, timing, find_rank(line, &rank));
}

void timings_read_log(struct timings *timings)
{
    struct log_reader reader = {timings,
                                text_file_open(timings->part->path, timings->problems),
                                {.stated = timings->decimal}};
    if (!reader.file) return;
    for (char *line; (line = text_file_next(reader.file)) && read_line(&reader, line);) continue;
    if (reader.count > 0)
        timings_describe(timings, timings->column,
                         text_format("the lines with '%s'", timings->column));
    timings->part->hash = text_file_hash(reader.file);
    text_file_close(reader.file);
    free(reader.qualifier);
}
