/* Seeded properties of the scenario's parsers: print, then parse, is the identity. */
#include "sim/data/numeral.h"
#include "sim/scenario/quantity.h"
#include "src/base/duration.h"
#include "tests/unit/harness.h"

#include <math.h>
#include <string.h>

enum { CASES = 3000 };

static struct random draws(uint32_t topic)
{
    return random_stream(1, RANDOM_EXPLORE, 0, topic);
}

/* Round in some unit, and of any size up to the limit. */
static int64_t any_duration(struct random *random)
{
    static const int64_t units[] = {1, MICROSECOND, MILLISECOND, SECOND, 60 * SECOND, HOUR};
    const int64_t unit = units[random_below(random, COUNT_OF(units))];
    const uint64_t most = (uint64_t)(TIME_MAX / unit) >> random_below(random, 62);
    return unit * (int64_t)random_below(random, most + 1);
}

static char *any_text(struct random *random, const char *alphabet)
{
    char *text = NEW_ARRAY(char, 12);
    for (size_t i = 1 + random_below(random, 11); i-- > 0;)
        text[i] = alphabet[random_below(random, strlen(alphabet))];
    return text;
}

TEST(durations_read_back)
{
    struct random random = draws(0);
    struct text why = {0};
    for (int i = 0; i < CASES; i++) {
        const int64_t ns = any_duration(&random);
        int64_t read_ns = -1;
        CU_ASSERT(parse_limit(label_exact_duration(ns).text, &read_ns, &why) && read_ns == ns);
    }
    free(why.items);
}

static struct distribution any_distribution(struct random *random)
{
    struct distribution made = {
        .kind = (enum distribution_kind)random_below(random, DISTRIBUTION_TRACE + 1),
        .shift_ns = random_below(random, 2) ? any_duration(random) : 0};
    if (made.kind == DISTRIBUTION_TRACE) {
        static const int64_t units[] = {0, 1, MILLISECOND, 60 * SECOND, HOUR, 24 * HOUR};
        made.file = any_text(random, random_below(random, 2) ? "a1e+ ,()#'" : "a1e+ ,();\"");
        made.column = any_text(random, "ab_ ,()+");
        made.unit_ns = units[random_below(random, COUNT_OF(units))];
    } else if (made.kind != DISTRIBUTION_CONSTANT) {
        made.first = floor((double)any_duration(random) / 2);
    }
    if (made.kind == DISTRIBUTION_UNIFORM || made.kind == DISTRIBUTION_NORMAL)
        made.second = made.first + floor((double)any_duration(random) / 2);
    if (made.kind == DISTRIBUTION_LOGNORMAL || made.kind == DISTRIBUTION_PARETO)
        made.second = exp(20 * random_normal(random));
    return made;
}

TEST(distributions_read_back)
{
    struct random random = draws(1);
    struct text why = {0};
    for (int i = 0; i < CASES; i++) {
        struct distribution made = any_distribution(&random);
        struct distribution read;
        char *text = distribution_print(&made);
        CU_ASSERT(distribution_parse(text, &read, &why));
        CU_ASSERT(read.kind == made.kind && read.shift_ns == made.shift_ns &&
                  read.first == made.first && read.second == made.second &&
                  read.unit_ns == made.unit_ns);
        if (made.file && read.file)
            CU_ASSERT(strcmp(read.file, made.file) == 0 && strcmp(read.column, made.column) == 0);
        distribution_free(&read);
        distribution_free(&made);
        free(text);
    }
    free(why.items);
}

TEST(node_sets_read_back)
{
    struct random random = draws(2);
    struct text why = {0};
    for (int i = 0; i < CASES; i++) {
        const struct cluster cluster = {.servers = (uint32_t)random_below(&random, 4),
                                        .trainers = 1 + (uint32_t)random_below(&random, 12),
                                        .heters = (uint32_t)random_below(&random, 3)};
        const uint64_t members = 1 + random_below(&random, (1U << cluster_size(&cluster)) - 1);
        struct node_set made = {0};
        struct node_set read = {0};
        for (uint32_t node = 0; node < cluster_size(&cluster); node++)
            if (members >> node & 1) node_set_append(&made, node);
        char *text = node_set_print(&made, &cluster, SIZE_MAX);
        CU_ASSERT(node_set_parse(text, &cluster, &read, &why));
        uint64_t found = 0;
        FOR_EACH_NODE (node, &read) found |= UINT64_C(1) << node;
        CU_ASSERT_EQUAL(found, members);
        node_set_free(&read);
        node_set_free(&made);
        free(text);
    }
    free(why.items);
}

TEST(edited_documents_read_back)
{
    enum { SECTIONS = 3, KEYS = 3, EDITS = 20 };
    static const char *const sections[SECTIONS] = {"data", "fault A b", "node trainer:1"};
    static const char *const keys[KEYS] = {"a", "b_c", "nodes.trainer:2.steps"};
    struct random random = draws(3);
    struct problems problems = {0};
    for (int i = 0; i < CASES / EDITS; i++) {
        char *values[SECTIONS][KEYS] = {0};
        struct document *made = document_parse("made.ini", "", &problems);
        for (int edit = 0; edit < EDITS; edit++) {
            const uint64_t s = random_below(&random, SECTIONS);
            const uint64_t k = random_below(&random, KEYS);
            free(values[s][k]);
            values[s][k] = edit % 4 ? any_text(&random, "ab #;,=:[]('\"") : NULL;
            if (values[s][k])
                document_set(made, sections[s], keys[k], values[s][k], NULL);
            else
                document_remove(made, sections[s], keys[k]);
        }
        char *text = document_print(made);
        struct document *read = document_parse("read.ini", text, &problems);
        for (size_t s = 0; s < SECTIONS; s++)
            for (size_t k = 0; k < KEYS; k++) {
                const struct entry *entry = document_find(read, sections[s], keys[k]);
                const struct entry *kept = document_find(made, sections[s], keys[k]);
                CU_ASSERT(values[s][k] ? entry && kept && entry->line == kept->line &&
                                             strcmp(entry->value, values[s][k]) == 0
                                       : !entry && !kept);
                free(values[s][k]);
            }
        document_destroy(read);
        document_destroy(made);
        free(text);
    }
    CU_ASSERT_EQUAL(problems.error_count, 0);
    problems_free(&problems);
}

TEST(numbers_are_rounded_as_strtod_rounds_them_with_either_mark)
{
    struct random random = draws(4);
    for (int i = 0; i < 10 * CASES; i++) {
        const double number = random_normal(&random) * exp(8 * random_normal(&random));
        char *text = text_format(i % 3 ? "%.*f" : "%.*e", (int)random_below(&random, 20), number);
        const double expected = strtod(text, NULL);
        if (i % 2 && strchr(text, '.')) *strchr(text, '.') = ',';
        double read = 0;
        CU_ASSERT(numeral_read(text, &(struct notation){.has_semicolons = true}, &read) ==
                      NUMERAL_READ &&
                  read == expected);
        free(text);
    }
}

TEST(a_mark_before_three_digits_is_read_by_what_the_file_has_shown)
{
    static const struct {
        const char *before, *text;
        enum decimal_mark stated;
        double value; /* 0 if it is ambiguous. */
    } cases[] = {
        {"1", "1.234", DECIMAL_DETECTED, 1.234},    {"1", "1,234", DECIMAL_DETECTED, 0},
        {"0,5", "1,234", DECIMAL_DETECTED, 1.234},  {"0,5", "1.234", DECIMAL_DETECTED, 0},
        {"0.5", "1,234", DECIMAL_DETECTED, 0},      {"1.234", "0,5", DECIMAL_DETECTED, 0},
        {"1", "1,234", DECIMAL_POINT, 1234},        {"1", "1.234", DECIMAL_COMMA, 1234},
        {"1", "1.234,5", DECIMAL_DETECTED, 1234.5}, {"1", "-1,234,567", DECIMAL_DETECTED, -1234567},
        {"1", "1 234,5", DECIMAL_DETECTED, 1234.5}, {"1", "0,123", DECIMAL_DETECTED, 0.123},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct notation notation = {.stated = cases[i].stated};
        double value = 0;
        CU_ASSERT_EQUAL(numeral_read(cases[i].before, &notation, &value), NUMERAL_READ);
        const enum numeral_status status = numeral_read(cases[i].text, &notation, &value);
        CU_ASSERT(cases[i].value == 0 ? status == NUMERAL_AMBIGUOUS
                                      : status == NUMERAL_READ && value == cases[i].value);
    }
    static const char *const others[] = {"", ".", "1e", "0x10", "1,23,456", "1.2.3", "inf", "1,"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        CU_ASSERT_FALSE(numeral_survey(others[i], &(struct notation){0}));
}
