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

static void check_claim(const struct scenario *scenario, const struct entry *entry,
                        struct text *why)
{

    static const char *const twins[] = {"fault_free", NULL};
    struct claim claim;
    struct node_set nodes = {0};
    if (!parse_claim(entry->value, &claim))
        refuse(why,
               "%s: '%.40s' is not a value, a bound such as '< 0.45', or a range such as "
               "10ms..12ms",
               entry->key, entry->value);
    else if (strcmp(entry->key, "outcome") == 0)
        parse_word(claim.word, &OUTCOME_NAMES[OUTCOME_OPEN + 1], &(int){0}, why);
    else if (strcmp(entry->key, "same_parameters_as") == 0)
        parse_word(entry->value, twins, &(int){0}, why);
    else if ((strcmp(entry->key, "missing") == 0 || strcmp(entry->key, "culprits") == 0) &&
             claim.kind == CLAIM_WORD && !text_equal(claim.word, "none"))
        racks_parse_nodes(scenario, entry->value, &nodes, why);
    node_set_free(&nodes);
}

void expectation_check_against(const struct field *fields, const struct scenario *scenario,
                               const struct entry *entry, struct text *why)
{
    if (fields_have_path(fields, entry->key, why)) check_claim(scenario, entry, why);
}

void expectation_check(const struct scenario *scenario, const struct entry *entry, struct text *why)
{
    if (strcmp(entry->key, "same_parameters_as") == 0)
        check_claim(scenario, entry, why);
    else
        expectation_check_against(RESULT_FIELDS, scenario, entry, why);
}

static bool word_holds(const struct claim *claim, struct value found)
{
    if (found.field->type == FIELD_FLAG) {
        const bool flag = *(const bool *)found.place;
        return text_equal(claim->word, flag ? "true" : "false") ||
               text_equal(claim->word, flag ? "yes" : "no");
    }
    /* A list of words holds a word if that is all it has. */
    if (found.field->type == FIELD_LIST && value_number(found) == 1) found = value_find(found, "0");
    char *text = value_text(found);
    const bool holds = text && text_equal(claim->word, text);
    free(text);
    return holds;
}

static bool number_holds(const struct claim *claim, double found)
{
    const double slack = RELATIVE_SLACK * fabs(found);
    if (claim->kind == CLAIM_LESS) return found < claim->low - slack;
    if (claim->kind == CLAIM_MORE) return found > claim->low + slack;
    return found >= claim->low - slack && found <= claim->high + slack;
}

double expectation_figure(struct value result, const char *path)
{
    const struct value found = value_find(result, path);
    double figure = value_number(found);
    if (!found.place || found.field->type != FIELD_LIST) return figure;
    /* A list that was cut has its full length under "cut", or beside it as NAME_count. */
    char *others[] = {text_format("cut.%s", path), text_format("%s_count", path)};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        figure = fmax(figure, value_number(value_find(result, others[i])));
        free(others[i]);
    }
    return figure;
}

struct expectation expectation_judge(struct value result, const char *path, const char *claim_text)
{
    struct claim claim;
    parse_claim(claim_text, &claim);
    const struct value found = value_find(result, path);
    const bool is_list = found.place && found.field->type == FIELD_LIST;
    const double figure =
        is_list && claim.kind == CLAIM_WORD ? NAN : expectation_figure(result, path);
    const bool is_bound = claim.kind == CLAIM_LESS || claim.kind == CLAIM_MORE;
    bool held = false;
    if (!isnan(figure))
        held = claim.kind != CLAIM_WORD && number_holds(&claim, figure) != claim.is_negated;
    else if (found.place && found.field->type != FIELD_FIGURE && !is_bound)
        held = word_holds(&claim, found) != claim.is_negated;
    return expectation_make(
        path, claim_text,
        is_list && !isnan(figure) ? json_count((uint64_t)figure) : value_to_json(found), held);
}

struct expectation expectation_make(const char *key, const char *claim, json_t *found, bool held)
{
    return (struct expectation){text_copy(key), text_copy(claim), found, held};
}
