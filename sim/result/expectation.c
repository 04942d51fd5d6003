#include "sim/result/expectation.h"

#include "sim/scenario/quantity.h"
#include "src/base/duration.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* Numbers this close are equal: times pass through decimal seconds. */
static const double RELATIVE_SLACK = 1e-9;

struct claim {
    enum { CLAIM_WORD, CLAIM_RANGE, CLAIM_LESS, CLAIM_MORE } kind;
    bool is_negated;
    double low, high;
    const char *word;
};

/* A number, or a duration in seconds. */
static bool parse_amount(char *text, double *amount)
{
    struct text why = {0};
    int64_t ns = 0;
    text = text_trim(text);
    bool parsed = parse_number(text, amount, &why);
    if (!parsed && (parsed = parse_duration(text, &ns, &why))) *amount = time_seconds(ns);
    free(why.items);
    return parsed;
}

static bool parse_claim(const char *text, struct claim *claim)
{
    *claim = (struct claim){.kind = CLAIM_RANGE, .is_negated = strncmp(text, "!=", 2) == 0};
    if (claim->is_negated || text[0] == '=') text += 1 + (text[1] == '=');
    claim->word = text + strspn(text, " \t");
    char *copy = text_copy(claim->word);
    char *dots = strstr(copy, "..");
    bool parsed = true;
    if (copy[0] == '<' || copy[0] == '>') {
        /* "<= x" is "not > x". */
        claim->is_negated ^= copy[1] == '=';
        claim->kind = (copy[0] == '<') != (copy[1] == '=') ? CLAIM_LESS : CLAIM_MORE;
        parsed = parse_amount(copy + 1 + (copy[1] == '='), &claim->low);
    } else if (dots) {
        *dots = '\0';
        parsed = parse_amount(copy, &claim->low) && parse_amount(dots + 2, &claim->high) &&
                 claim->low <= claim->high;
    } else if (parse_amount(copy, &claim->low)) {
        claim->high = claim->low;
    } else {
        claim->kind = CLAIM_WORD;
        parsed = claim->word[0] != '\0';
    }
    free(copy);
    return parsed;
}

/* Writes "a[0].b" as "a.0.b". */
static char *dotted(const char *path)
{
    char *copy = text_copy(path);
    char *to = copy;
    for (const char *from = path; *from; from++)
        if (*from != ']') *to++ = (char)(*from == '[' ? '.' : *from);
    *to = '\0';
    return copy;
}

/* Whether `path` is `pattern` or leads towards it. Sets `*is_whole` in the first case. */
static bool follows_pattern(const char *path, const char *pattern, bool *is_whole)
{
    for (; *path; path++, pattern++) {
        if (*pattern == '*')
            path += strcspn(path, ".") - (*path != '.');
        else if (*pattern != *path)
            return false;
    }
    *is_whole = *pattern == '\0' || strncmp(pattern, ".*", 2) == 0;
    return *pattern == '\0' || *pattern == '.';
}

bool summary_path_check(const char *key, const char *const *paths, struct text *why)
{
    char *path = dotted(key);
    struct nearest nearest = {.wrong = path};
    const char *longer = NULL;
    bool is_known = false;
    for (size_t i = 0; paths[i] && !is_known; i++) {
        if (follows_pattern(path, paths[i], &is_known) && !longer) longer = paths[i];
    }
    VECTOR(char *) heads = {0};
    for (size_t i = 0; paths[i] && !is_known; i++) {
        VECTOR_PUSH(heads, text_copy_part(paths[i], strcspn(paths[i], ".")));
        nearest_offer(&nearest, paths[i]);
        nearest_offer(&nearest, heads.items[i]);
    }
    if (!is_known) text_add(why, "unknown key '%.60s': the summary has no such value", key);
    if (!is_known && (longer || nearest.best))
        text_add(why, "; did you mean '%s'?", longer ? longer : nearest.best);
    while (heads.count > 0) free(heads.items[--heads.count]);
    free(heads.items);
    free(path);
    return is_known;
}

static void check_claim(const struct scenario *scenario, const struct entry *entry,
                        struct text *why)
{
    static const char *const outcomes[] = {"completed", "aborted", "hung",
                                           "diverged",  "stopped", NULL};
    static const char *const twins[] = {"fault_free", NULL};
    struct claim claim;
    struct node_set nodes = {0};
    if (!parse_claim(entry->value, &claim))
        refuse(why,
               "%s: '%.40s' is not a value, a bound such as '< 0.45', or a range such as "
               "10ms..12ms",
               entry->key, entry->value);
    else if (strcmp(entry->key, "outcome") == 0)
        parse_word(claim.word, outcomes, &(int){0}, why);
    else if (strcmp(entry->key, "same_parameters_as") == 0)
        parse_word(entry->value, twins, &(int){0}, why);
    else if (strcmp(entry->key, "missing") == 0 && claim.kind == CLAIM_WORD &&
             !text_equal(claim.word, "none"))
        node_set_parse(entry->value, &scenario->job.cluster, &nodes, why);
    node_set_free(&nodes);
}

void expectations_check(const struct scenario *scenario, const char *const *paths,
                        struct problems *problems)
{
    const struct document *document = scenario->document;
    for (size_t i = 0; i < document->entries.count; i++) {
        const struct entry *entry = &document->entries.items[i];
        if (strcmp(document->sections.items[entry->section].type, "expect") != 0) continue;
        struct text why = {0};
        summary_path_check(entry->key, paths ? paths : RUN_SUMMARY_PATHS, &why);
        if (why.count == 0) check_claim(scenario, entry, &why);
        if (why.count > 0)
            problems_error(problems, document_place(document, entry), "%s", why.items);
        free(why.items);
    }
}

static const json_t *name_of(const json_t *item)
{
    static const char *const keys[] = {"name", "node", "invariant"};
    const json_t *name = NULL;
    for (size_t i = 0; i < COUNT_OF(keys) && !name; i++) name = json_object_get(item, keys[i]);
    return name;
}

static json_t *find_item(const json_t *list, const char *step)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *item = json_array_get(list, i);
        const json_t *name = name_of(item);
        if (json_is_string(name) && text_equal(json_string_value(name), step)) return item;
    }
    if (text_equal(step, "last")) return json_array_get(list, json_array_size(list) - 1);
    return isdigit((unsigned char)step[0]) ? json_array_get(list, strtoul(step, NULL, 10)) : NULL;
}

json_t *summary_find(const json_t *summary, const char *path)
{
    char *copy = dotted(path);
    json_t *found = NULL;
    for (char *rest = copy; rest && summary; summary = found) {
        const char *step = text_split(&rest, '.');
        found = json_is_array(summary) ? find_item(summary, step) : json_object_get(summary, step);
    }
    free(copy);
    return found;
}

static bool word_holds(const struct claim *claim, const json_t *found)
{
    if (json_is_boolean(found))
        return text_equal(claim->word, json_is_true(found) ? "true" : "false") ||
               text_equal(claim->word, json_is_true(found) ? "yes" : "no");
    if (json_is_string(found)) return text_equal(claim->word, json_string_value(found));
    bool holds = false; /* A list of words holds a word if that is all it has. */
    if (json_is_array(found) && json_array_size(found) == 1)
        holds = json_is_string(json_array_get(found, 0)) &&
                text_equal(claim->word, json_string_value(json_array_get(found, 0)));
    return holds;
}

static bool number_holds(const struct claim *claim, double found)
{
    const double slack = RELATIVE_SLACK * fabs(found);
    if (claim->kind == CLAIM_LESS) return found < claim->low - slack;
    if (claim->kind == CLAIM_MORE) return found > claim->low + slack;
    return found >= claim->low - slack && found <= claim->high + slack;
}

/* A list that was cut has its full length under "cut", or beside it as NAME_count. */
static json_t *list_length(const json_t *summary, const char *path, const json_t *list)
{
    char *count_path = text_format("%s_count", path);
    json_t *full = json_object_get(json_object_get(summary, "cut"), path);
    if (!full) full = summary_find(summary, count_path);
    free(count_path);
    return full ? json_incref(full) : json_integer((json_int_t)json_array_size(list));
}

json_t *expectation_judge(const json_t *summary, const char *path, const char *claim_text)
{
    struct claim claim;
    parse_claim(claim_text, &claim);
    json_t *found = json_incref(summary_find(summary, path));
    if (json_is_array(found) && claim.kind != CLAIM_WORD) {
        json_t *length = list_length(summary, path, found);
        json_decref(found);
        found = length;
    }
    bool held = false;
    if (json_is_number(found))
        held = claim.kind != CLAIM_WORD &&
               number_holds(&claim, json_number_value(found)) != claim.is_negated;
    else if (found && !json_is_null(found) && claim.kind <= CLAIM_RANGE)
        held = word_holds(&claim, found) != claim.is_negated;
    return expectation_result(path, claim_text, found ? found : json_null(), held);
}

json_t *expectation_result(const char *key, const char *claim, json_t *found, bool held)
{
    return json_pack("{ss ss so sb}", "key", key, "expected", claim, "found", found, "held", held);
}
