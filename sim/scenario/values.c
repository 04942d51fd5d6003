/* From a key's text to its field, by the key's type. */
#include "sim/scenario/keys.h"
#include "sim/scenario/quantity.h"
#include "src/base/duration.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static bool check_bounds(const struct key *key, const char *text, double value, struct text *why)
{
    if (value < key->least) return refuse(why, "%.40s is less than %.15g", text, key->least);
    if (key->most > 0 && value > key->most)
        return refuse(why, "%.40s is over the limit of %.15g", text, key->most);
    return true;
}

static bool parse_bounded_count(const struct key *key, const char *text, uint32_t *count,
                                struct text *why)
{
    uint64_t value = COUNT_WORD;
    if (!key->words || !text_equal(text, key->words[0])) {
        if (!parse_count(text, &value, why))
            return key->words && refuse(why, "; give a number or '%s'", key->words[0]);
        /* The nearest count that is allowed keeps other keys from being blamed. */
        if (key->most > 0 && (double)value > key->most) *count = (uint32_t)key->most;
        if (!check_bounds(key, text, (double)value, why)) return false;
    }
    *count = (uint32_t)value;
    return true;
}

static bool parse_steps(const char *text, uint32_t *steps, struct text *why)
{
    static const struct key bounds = {.least = 1, .most = STEPS_MAX};
    return parse_bounded_count(&bounds, text, steps, why);
}

static bool parse_flag(const char *text, bool *flag, struct text *why)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *flag = i % 2;
        if (text_equal(text, words[i])) return true;
    }
    return refuse(why, "'%.40s' is not yes or no", text);
}

static bool parse_word_set(char *text, const char *const *words, uint32_t *set, struct text *why)
{
    *set = 0;
    if (text_equal(text, "all") || strcmp(text, "*") == 0) {
        for (size_t i = 0; words[i]; i++) *set |= 1U << i;
        return true;
    }
    for (char *rest = text; rest;) {
        int index = 0;
        if (!parse_word(text_split(&rest, ','), words, &index, why)) return false;
        *set |= 1U << index;
    }
    return true;
}

static bool parse_messages(char *text, const struct scenario *scenario, uint64_t *set,
                           struct text *why)
{
    *set = text_equal(text, "all") || strcmp(text, "*") == 0 ? UINT64_MAX : 0;
    if (*set) return true;
    const struct protocol *protocol = scenario->protocol;
    const char *names[2 * MESSAGE_KINDS_MAX + 1] = {0};
    uint64_t listed = 0;
    for (unsigned type = 0, count = 0; type < 2 * protocol->kinds; type++) {
        const char *name = protocol_type_name(protocol, type);
        if (!name || listed >> type & 1) continue;
        names[count++] = name;
        listed |= protocol_types_named(protocol, name);
    }
    for (char *rest = text; rest;) {
        int index = 0;
        if (!parse_word(text_split(&rest, ','), names, &index, why)) return false;
        *set |= protocol_types_named(protocol, names[index]);
    }
    return true;
}

static bool parse_count_list(const struct key *key, char *text, struct count_list *list,
                             struct text *why)
{
    list->count = 0;
    for (char *rest = text; rest;) {
        if (list->count == LIST_MAX)
            return refuse(why, "the list is limited to %d items", LIST_MAX);
        const char *item = text_split(&rest, ',');
        if (list->count > 0 && item[0] == '0' && item[1])
            return refuse(why, "a comma separates items; write nothing between thousands");
        if (!parse_bounded_count(key, item, &list->items[list->count++], why)) return false;
    }
    return true;
}

static bool parse_step_range(char *text, struct step_range *range, struct text *why)
{
    char *dots = strstr(text, "..");
    if (dots) *dots = '\0';
    if (!parse_steps(text_trim(text), &range->first, why) ||
        !parse_steps(text_trim(dots ? dots + 2 : text), &range->last, why))
        return refuse(why, "; give steps such as 10..20");
    return range->first <= range->last || refuse(why, "the range runs backwards");
}

static char *cut_word(char **rest)
{
    char *word = *rest + strspn(*rest, " \t");
    char *end = word + strcspn(word, " \t");
    *rest = end + (*end != '\0');
    *end = '\0';
    return word;
}

/* As in "push 3". */
static bool parse_numbered_message(char *text, const struct scenario *scenario,
                                   struct moment *moment, struct text *why)
{
    char *name = cut_word(&text);
    if (!*text_trim(text))
        return refuse(why, "give a message and its number, as in 'before push 3'");
    return parse_messages(name, scenario, &moment->messages, why) &&
           (parse_steps(text_trim(text), &moment->ordinal, why) ||
            refuse(why, "; messages count from 1"));
}

static bool parse_moment(char *text, const struct scenario *scenario, struct moment *moment,
                         struct text *why)
{
    static const char *const sides[] = {"before", "after", NULL};
    *moment = (struct moment){.kind = MOMENT_TIME};
    for (int side = 0; sides[side]; side++) {
        if (strncasecmp(text, sides[side], strlen(sides[side])) != 0) continue;
        moment->kind = side == 0 ? MOMENT_BEFORE : MOMENT_AFTER;
        return parse_numbered_message(text + strlen(sides[side]), scenario, moment, why);
    }
    if (strncasecmp(text, "step", 4) != 0)
        return parse_duration(text, &moment->time_ns, why) ||
               refuse(why, "; or give a step, as in 'step 40' or 'step 40 after push'");
    char *rest = text + 4;
    moment->kind = MOMENT_STEP;
    if (!parse_steps(cut_word(&rest), &moment->step, why))
        return refuse(why, "; steps count from 1");
    const char *side_name = cut_word(&rest);
    int side = 0;
    if (!*side_name) return true;
    if (!parse_word(side_name, sides, &side, why)) return false;
    moment->kind = side == 0 ? MOMENT_BEFORE : MOMENT_AFTER;
    return parse_messages(text_trim(rest), scenario, &moment->messages, why);
}

/* Cuts "steps" or "updates" off the end, and says whether it was there. */
static bool cut_step_unit(char *text)
{
    static const char *const units[] = {"step", "steps", "update", "updates"};
    char *unit = text + strlen(text);
    while (unit > text && isalpha((unsigned char)unit[-1])) unit--;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (text_equal(unit, units[i])) {
            *unit = '\0';
            return true;
        }
    return false;
}

/* Only a checkpoint's period may be a bare number: for a fault, that is a forgotten unit. */
static bool parse_period(const struct key *key, char *text, struct period *period, struct text *why)
{
    *period = (struct period){0};
    const bool is_bare =
        strcmp(key->section, "checkpoint") == 0 && !text[strspn(text, "0123456789_")];
    if (is_bare || cut_step_unit(text)) return parse_steps(text_trim(text), &period->steps, why);
    if (!parse_limit(text, &period->ns, why))
        return refuse(why, "; or give steps, as in '10 steps'");
    return period->ns > 0 || refuse(why, "it must be more than 0");
}

static bool parse_recurrence(char *text, struct recurrence *every, struct text *why)
{
    *every = (struct recurrence){0};
    if (text_equal(text, "never")) return true;
    if (cut_step_unit(text)) return parse_steps(text_trim(text), &every->steps, why);
    every->recurs = true;
    if (!distribution_parse(text, &every->interval, why))
        return refuse(why, "; or give steps, as in '10 steps'");
    return !distribution_is_zero(&every->interval) || refuse(why, "it must be more than 0");
}

static bool parse_time(const struct key *key, const char *text, int64_t *ns, struct text *why)
{
    if (!(key->type == VALUE_LIMIT ? parse_limit : parse_duration)(text, ns, why)) return false;
    return (double)*ns >= key->least ||
           refuse(why, "it must be at least %s", label_duration((int64_t)key->least).text);
}

static bool parse_seed(const char *text, uint64_t *seed, struct text *why)
{
    return parse_count(text, seed, why) &&
           (*seed <= INT64_MAX || refuse(why, "a seed must be less than 2^63"));
}

static bool parse_by_type(const struct key *key, char *text, const struct scenario *scenario,
                          void *field, struct text *why)
{
    switch (key->type) {
    case VALUE_COUNT: return parse_bounded_count(key, text, field, why);
    case VALUE_SEED: return parse_seed(text, field, why);
    case VALUE_NUMBER:
        return parse_number(text, field, why) && check_bounds(key, text, *(double *)field, why);
    case VALUE_FLAG: return parse_flag(text, field, why);
    case VALUE_WORD: return parse_word(text, key->words, field, why);
    case VALUE_WORD_SET: return parse_word_set(text, key->words, field, why);
    case VALUE_NAME:
    case VALUE_PATH: *(char **)field = text_copy(text); return true;
    case VALUE_DURATION:
    case VALUE_LIMIT: return parse_time(key, text, field, why);
    case VALUE_SIZE: return parse_size(text, field, why);
    case VALUE_RATE: return parse_rate(text, field, why);
    case VALUE_DISTRIBUTION: return distribution_parse(text, field, why);
    case VALUE_COUNT_LIST: return parse_count_list(key, text, field, why);
    case VALUE_STEP_RANGE: return parse_step_range(text, field, why);
    case VALUE_NODES: return racks_parse_nodes(scenario, text, field, why);
    case VALUE_MESSAGES: return parse_messages(text, scenario, field, why);
    case VALUE_MOMENT: return parse_moment(text, scenario, field, why);
    case VALUE_PERIOD: return parse_period(key, text, field, why);
    case VALUE_RECURRENCE: return parse_recurrence(text, field, why);
    }
    return false;
}

bool key_parse(const struct key *key, const char *text, const struct scenario *scenario,
               void *field, struct text *why)
{
    if (!*text) return refuse(why, "it has no value");
    key_free_value(key, field);
    char *copy = text_copy(text);
    const bool parsed = parse_by_type(key, copy, scenario, field, why);
    free(copy);
    if (!parsed && key->type == VALUE_WORD) *(int *)field = 0;
    return parsed;
}

void key_free_value(const struct key *key, void *field)
{
    if (key->type == VALUE_DISTRIBUTION) distribution_free(field);
    if (key->type == VALUE_RECURRENCE) distribution_free(&((struct recurrence *)field)->interval);
    if (key->type == VALUE_NODES) node_set_free(field);
    if (key->type == VALUE_NAME || key->type == VALUE_PATH) {
        free(*(char **)field);
        *(char **)field = NULL;
    }
}

char *key_describe_type(const struct key *key)
{
    static const char *const names[] = {
        [VALUE_COUNT] = "count",
        [VALUE_SEED] = "count",
        [VALUE_NUMBER] = "number",
        [VALUE_FLAG] = "yes | no",
        [VALUE_WORD] = "",
        [VALUE_WORD_SET] = "a list of: ",
        [VALUE_NAME] = "text",
        [VALUE_PATH] = "path",
        [VALUE_DURATION] = "duration",
        [VALUE_LIMIT] = "duration | never",
        [VALUE_SIZE] = "size",
        [VALUE_RATE] = "rate",
        [VALUE_DISTRIBUTION] = "distribution",
        [VALUE_COUNT_LIST] = "a list of counts",
        [VALUE_STEP_RANGE] = "FIRST..LAST",
        [VALUE_NODES] = "nodes",
        [VALUE_MESSAGES] = "messages",
        [VALUE_MOMENT] = "moment",
        [VALUE_PERIOD] = "duration | N steps | never",
        [VALUE_RECURRENCE] = "distribution | N steps | never",
    };
    struct text text = {0};
    text_add(&text, "%s", names[key->type]);
    for (size_t i = 0; key->words && key->words[i]; i++)
        text_add(&text, "%s%s", i > 0 || key->type == VALUE_COUNT ? " | " : "", key->words[i]);
    return text_take(&text);
}
