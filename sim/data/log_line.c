#include "sim/data/log_line.h"

#include "sim/scenario/quantity.h"
#include "src/base/duration.h"

#include <ctype.h>
#include <string.h>

static const char DIGITS[] = "0123456789";
static const char JOINTS[] = " \t:=\"'";
static const int64_t MINUTE_NS = 60 * SECOND;

static bool is_word_part(char c)
{
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

/* Colours come as ESC [ ... letter. */
void log_line_remove_escapes(char *line)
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

/* Within "1h2m3s", a unit runs into the next number, and m is minutes. */
static int64_t take_part_unit(const char **text)
{
    const char *start = *text + (**text == ' ');
    const char *end = start;
    while (is_word_part(*end) && !isdigit((unsigned char)*end)) end++;
    /* The word names the next number, or the time is another, as in "12s 120ms/step". */
    if ((*end && strchr(":=/", *end)) || strncmp(end, " per ", 5) == 0) return 0;
    char *word = text_copy_part(start, (size_t)(end - start));
    const int64_t unit_ns = strcmp(word, "m") == 0 ? MINUTE_NS : time_unit_ns(word);
    free(word);
    if (unit_ns > 0) *text = end;
    return unit_ns;
}

static const char *number_end(const char *text)
{
    const char *end = text + (*text == '-' || *text == '+');
    if (!isdigit((unsigned char)end[*end == '.'])) return NULL;
    while (isdigit((unsigned char)*end) ||
           (*end && strchr(".,:", *end) && isdigit((unsigned char)end[1])))
        end++;
    if (tolower((unsigned char)*end) != 'e') return end;
    const char *exponent = end + 1 + (end[1] == '-' || end[1] == '+');
    return isdigit((unsigned char)*exponent) ? exponent + strspn(exponent, DIGITS) : end;
}

/* Adds the next part of "1min 10s" or "1 minute, 10 seconds", which has a smaller unit. */
static bool take_part(const char **text, int64_t *unit_ns, double *sum_ns)
{
    const char *start = *text;
    if (*unit_ns >= MINUTE_NS) {
        start += *start == ',';
        if (strncmp(start, " and ", 5) == 0) start += 4;
    }
    start += *start == ' ';
    const char *end = isdigit((unsigned char)*start) ? number_end(start) : NULL;
    if (!end) return false;
    char *number = text_copy_part(start, (size_t)(end - start));
    double amount = 0;
    const bool is_read =
        numeral_read(number, &(struct notation){.has_semicolons = true}, &amount) == NUMERAL_READ;
    free(number);
    const int64_t part_ns = take_part_unit(&end);
    if (!is_read || part_ns == 0 || part_ns >= *unit_ns) return false;
    *sum_ns += amount * (double)part_ns;
    *unit_ns = part_ns;
    *text = end;
    return true;
}

static bool take_compound(struct mention *mention)
{
    const char *end = mention->end;
    const int64_t first_ns = take_part_unit(&end);
    const bool is_whole = !mention->number[strspn(mention->number, DIGITS)];
    size_t parts = 1;
    for (int64_t unit_ns = first_ns; is_whole && take_part(&end, &unit_ns, &mention->rest_ns);)
        parts++;
    mention->has_doubtful_unit =
        first_ns > 0 && ((parts == 1 && end[-1] == 'm') || isdigit((unsigned char)*end));
    if (parts == 1) return false;
    mention->unit_ns = first_ns;
    mention->end = end;
    return true;
}

/* In "time 1.2 tokens/s 500" the rate names the next number. */
static void take_rate(const char *text, const char *words, struct mention *mention)
{
    const struct rate rate = timings_take_rate(&text);
    const char *next = text + strspn(text, " \t");
    if (rate.kind == RATE_NONE || *next == ':' || *next == '=' ||
        (isdigit((unsigned char)*next) && timings_name_is_of_time(words)))
        return;
    mention->rate = rate;
    mention->end = text;
}

static void take_suffix(const char *words, struct mention *mention)
{
    if (take_compound(mention)) return;
    mention->end += *mention->end == ' ';
    const int64_t unit_ns = take_unit(&mention->end);
    if (mention->unit_ns == 0) mention->unit_ns = unit_ns;
    if (mention->unit_ns == 0) take_rate(mention->end, words, mention);
}

/* Of anything like a date, so that one that cannot be read is not taken for its first number. */
static const char *date_end(const char *text)
{
    int length = 0;
    if (sscanf(text, "%*4[0-9]%*1[-/]%*2[0-9]%*1[-/]%*4[0-9]%n", &length) < 0 || length == 0)
        return NULL;
    const char *end = text + length;
    if ((*end != 'T' && *end != ' ') || !isdigit((unsigned char)end[1])) return end;
    end = number_end(end + 1);
    if (*end == 'Z') return end + 1;
    return (*end == '+' || *end == '-') && number_end(end) ? number_end(end) : end;
}

static bool is_no_value(const char *text)
{
    static const char *const words[] = {"nan", "-nan", "inf", "infinity", "none", "null", "n/a"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (after_words(text, words[i])) return true;
    return false;
}

/* Reads ": 910.5", " (ms) = 910.5", "': 0.91" or " 910ms". */
static bool take_value(const char *text, const char *words, struct mention *mention)
{
    text += strspn(text, JOINTS);
    if (*text == '(' || *text == '[') {
        text++;
        mention->unit_ns = take_unit(&text);
        if (mention->unit_ns == 0 || (*text != ')' && *text != ']')) return false;
        text += 1 + strspn(text + 1, JOINTS);
    }
    if (strncmp(text, "..", 2) == 0) text += strspn(text, ". :");
    const char *date = date_end(text);
    mention->kind = date ? MENTION_DATE : is_no_value(text) ? MENTION_MISSING : MENTION_NUMBER;
    mention->end = date ? date : number_end(text);
    if (!mention->end) return mention->kind == MENTION_MISSING;
    snprintf(mention->number, sizeof mention->number, "%.*s",
             (int)MIN(mention->end - text, MENTION_BYTES - 1), text);
    if (!date) take_suffix(words, mention);
    return true;
}

static bool find_value(const char *line, const char *from, const char *words, bool is_missing,
                       struct mention *mention)
{
    for (const char *c = from; *c; c++) {
        if (c > line && is_word_part(c[-1]) && is_word_part(*words)) continue;
        const char *after = after_words(c, words);
        if (!after) continue;
        *mention = (struct mention){c};
        if (take_value(after, words, mention) && (mention->kind == MENTION_MISSING) == is_missing)
            return true;
    }
    return false;
}

bool log_line_find(const char *line, const char *from, const char *words, struct mention *mention)
{
    return find_value(line, from, words, false, mention);
}

bool log_line_lacks_value(const char *line, const char *words)
{
    return find_value(line, line, words, true, &(struct mention){0});
}

bool log_line_find_pace(const char *line, struct mention *mention)
{
    for (const char *c = line; *c; c++) {
        if (!isdigit((unsigned char)*c)) continue;
        const char *end = number_end(c);
        *mention = (struct mention){c};
        if (timings_is_pace(end + (*end == ' '))) return take_value(c, "", mention);
        c = end - 1;
    }
    return false;
}

double log_line_step(const char *line)
{
    struct mention mention;
    for (const char *const *name = STEP_NAMES; *name; name++)
        if (log_line_find(line, line, *name, &mention)) return strtod(mention.number, NULL);
    return NAN;
}

static double whole_number_before(const char *text, const char *ending)
{
    const size_t length = strspn(text, DIGITS);
    const bool is_there = length > 0 && strncmp(text + length, ending, strlen(ending)) == 0;
    return is_there ? strtod(text, NULL) : (double)NAN;
}

/* "[Rank 1]" or "rank=1", but not "slowest rank: 1". */
static double named_rank(const char *line, const char *name)
{
    struct mention mention;
    for (const char *from = line; log_line_find(line, from, name, &mention); from = mention.end) {
        const char *start = mention.start;
        const bool is_qualified = start - line >= 2 && strchr(" /-", start[-1]) &&
                                  islower((unsigned char)start[-2]) && start[strlen(name)] != '=';
        if (!is_qualified && !mention.number[strspn(mention.number, DIGITS)])
            return strtod(mention.number, NULL);
    }
    return NAN;
}

double log_line_rank(const char *line)
{
    /* torchrun's two, and mpirun's. */
    static const struct {
        const char *opening, *closing;
    } tags[] = {{"[default", "]"}, {"[rank", "]"}, {"[1,", "]<std"}};
    double rank = NAN;
    for (size_t i = 0; i < COUNT_OF(tags) && isnan(rank); i++) {
        const char *tag = strcasestr(line, tags[i].opening);
        if (tag) rank = whole_number_before(tag + strlen(tags[i].opening), tags[i].closing);
    }
    for (const char *const *name = RANK_NAMES; *name && isnan(rank); name++)
        rank = named_rank(line, *name);
    return rank;
}

double log_line_label(const char *line)
{
    enum { DIGITS_MAX = 6 };
    return strspn(line, DIGITS) <= DIGITS_MAX ? whole_number_before(line, ": ") : (double)NAN;
}

/* "5/100 [00:01<02:10" or "5it [00:01," */
bool log_line_find_tqdm(const char *line, struct bar_count *progress)
{
    for (const char *clock = line; (clock = strstr(clock, " [")); clock++) {
        const size_t length = strspn(clock + 2, "0123456789:");
        const char *start = clock;
        while (start > line && start[-1] != ' ') start--;
        if (length < 5 || !isdigit((unsigned char)*start)) continue;
        char *end = NULL;
        *progress = (struct bar_count){strtod(start, &end)};
        if (*end == '/') progress->total = strtod(end + 1, NULL);
        if (clock[2 + length] == (*end == '/' ? '<' : ',') && end < clock) return true;
    }
    return false;
}

bool log_line_find_keras(const char *line, struct bar_count *progress)
{
    progress->done = whole_number_before(line, "/");
    if (isnan(progress->done)) return false;
    progress->total = strtod(strchr(line, '/') + 1, NULL);
    return true;
}
