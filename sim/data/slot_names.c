#include "sim/data/slot_names.h"

#include "sim/data/name_list.h"
#include "sim/data/words.h"
#include "src/base/fatal.h"

#include <math.h>
#include <string.h>
#include <strings.h>

bool slot_names_is_label(const char *name, const char *wanted)
{
    return wanted ? text_alike(name, wanted)
                  : text_equal(name, "click") || text_equal(name, "label");
}

bool slot_names_is_quantity(const char *value)
{
    return (strpbrk(value, ".,") || strcasestr(value, "e-")) &&
           numeral_survey(value, &(struct notation){0});
}

static uint32_t add_name(struct slot_names *names, const char *name)
{
    const uint32_t number = vocabulary_add(&names->vocabulary, name);
    if (number == names->list.count) VECTOR_PUSH(names->list, (struct slot_name){0});
    return number;
}

static enum name_role role_by_name(const char *name)
{
    return strncasecmp(name, "dense", 5) == 0 ? NAME_FEATURE : NAME_SLOT;
}

uint32_t slot_names_find(struct slot_names *names, const char *name)
{
    const uint32_t number = add_name(names, name);
    struct slot_name *entry = &names->list.items[number];
    if (entry->role == NAME_UNDECIDED) entry->role = role_by_name(name);
    return number;
}

static void tally(struct slot_names *names, const struct word *word, size_t line,
                  struct notation *notation)
{
    const uint32_t number = add_name(names, word->name);
    struct slot_name *name = &names->list.items[number];
    double value = INFINITY;
    numeral_read(word->value, &(struct notation){0}, &value);
    numeral_survey(word->weight ? word->weight : word->value, notation);
    name->values++;
    name->decimals += slot_names_is_quantity(word->value);
    name->zeros += value == 0 || value == -1;
    name->ones += value == 1;
    name->largest = MAX(name->largest, value);
    name->lines += name->last_line != line;
    name->last_line = line;
}

/* Returns how many lines had values. */
static size_t tally_sample(struct slot_names *names, struct source *source, enum data_format format)
{
    struct words words = {0};
    size_t lines = 0;
    for (size_t i = source->sample_taken; i < source->sample.count; i++) {
        char *line = text_copy(source->sample.items[i].text);
        char *wrong = words_cut(&words, line, format);
        lines += !wrong && words.count > 0;
        for (size_t w = 0; w < words.count && !wrong; w++)
            tally(names, &words.items[w], lines, &source->notation);
        free(wrong);
        free(line);
    }
    words_free(&words);
    return lines;
}

static void assign_listed(struct slot_names *names, const char *list, enum name_role role)
{
    struct name_list listed = name_list_parse(list);
    for (size_t i = 0; i < listed.count; i++) {
        const uint32_t number = add_name(names, listed.items[i]);
        names->list.items[number].role = role;
    }
    name_list_free(&listed);
}

enum { MERIT_OF_ZEROS = 2, MERIT_OF_ZEROS_AND_ONES = 4 };

/* How well a name without a telling spelling suits a label; 0 for not at all. Clicks may be too
 * rare to show in the sample, whereas a name that is always 1 counts impressions. */
static int label_merit(const struct slot_names *names, size_t number, size_t lines,
                       enum data_format format)
{
    enum { CLASSES_LIKELY = 100 };
    const struct slot_name *name = &names->list.items[number];
    if (name->role != NAME_UNDECIDED || name->values != name->lines || 2 * name->lines <= lines)
        return 0;
    const bool is_last = format == FORMAT_MULTISLOT && number + 1 == names->list.count;
    const bool is_at_an_end = number == 0 || is_last;
    if (name->zeros > 0 && name->zeros + name->ones == name->values)
        return (name->ones > 0 ? MERIT_OF_ZEROS_AND_ONES : MERIT_OF_ZEROS) + is_at_an_end;
    return is_at_an_end && (name->largest < CLASSES_LIKELY || (is_last && name->decimals > 0));
}

static bool guess_label(struct slot_names *names, struct source *source, size_t lines,
                        enum data_format format)
{
    /* With no sound line, reading the first one says what is wrong with it. */
    if (lines == 0) {
        names->label = add_name(names, "1");
        return true;
    }
    struct candidate {
        uint32_t number;
        int merit;
    } best = {0}, second = {0};
    for (uint32_t i = 0; i < names->list.count; i++) {
        const struct candidate next = {i, label_merit(names, i, lines, format)};
        if (next.merit > second.merit) second = next.merit > best.merit ? best : next;
        if (next.merit > best.merit) best = next;
    }
    names->label = best.number;
    const char *noun = format == FORMAT_MULTISLOT ? "group" : "slot";
    char *const *words = names->vocabulary.words.items;
    source->place.line = 0;
    if (best.merit == 0)
        return source_refuse(source,
                             "read as %s, no %s looks like a label; give its number in "
                             "[data] label, or set [data] format",
                             DATA_FORMAT_NAMES[format], noun);
    if (second.merit == best.merit)
        return source_refuse(source,
                             "read as %s, %s %s or %s could be the label; give one in [data] "
                             "label",
                             DATA_FORMAT_NAMES[format], noun, words[best.number],
                             words[second.number]);
    if (second.merit >= MERIT_OF_ZEROS_AND_ONES)
        problems_warning(source->problems, source->place,
                         "%s %s is taken as the label, though %s also holds 0 and 1; [data] label "
                         "settles it",
                         noun, words[best.number], words[second.number]);
    return true;
}

static bool choose_label(struct slot_names *names, struct source *source, size_t lines,
                         enum data_format format, const char *wanted)
{
    if (format == FORMAT_LIBFFM) wanted = "label";
    if (!wanted && format != FORMAT_SLOTS) return guess_label(names, source, lines, format);
    size_t i = 0;
    while (i < names->list.count && !slot_names_is_label(names->vocabulary.words.items[i], wanted))
        i++;
    names->label = i < names->list.count ? (uint32_t)i : add_name(names, wanted ? wanted : "click");
    return true;
}

/* feat_value weighs feat_idx, and tags_weight weighs tags. */
static uint32_t find_weighed(const struct slot_names *names, size_t number)
{
    static const char *const weights[] = {"value", "values", "val", "vals", "weight", "weights"};
    static const char *const ids[] = {"", "_idx", "_id", "_ids", "_index", "_indices"};
    const char *name = names->vocabulary.words.items[number];
    const char *joint = strrchr(name, '_');
    bool is_weight = false;
    for (size_t i = 0; joint && i < COUNT_OF(weights); i++)
        is_weight |= text_equal(joint + 1, weights[i]);
    for (size_t i = 0; is_weight && i < COUNT_OF(ids); i++) {
        char *partner = text_format("%.*s%s", (int)(joint - name), name, ids[i]);
        const uint32_t found = vocabulary_find(&names->vocabulary, partner);
        free(partner);
        if (found != NO_WORD && names->list.items[found].decimals == 0) return found;
    }
    return NO_WORD;
}

bool slot_names_survey(struct slot_names *names, struct source *source, enum data_format format,
                       const struct data_settings *settings)
{
    const size_t lines = tally_sample(names, source, format);
    assign_listed(names, settings->features_from, NAME_FEATURE);
    assign_listed(names, settings->slots_from, NAME_SLOT);
    assign_listed(names, settings->ignore, NAME_IGNORED);
    if (!choose_label(names, source, lines, format, settings->label)) return false;
    names->list.items[names->label].role = NAME_LABEL;
    for (size_t i = 0; i < names->list.count; i++) {
        struct slot_name *name = &names->list.items[i];
        if (name->role != NAME_UNDECIDED) continue;
        name->role = role_by_name(names->vocabulary.words.items[i]);
        if (name->role == NAME_FEATURE || name->decimals == 0 || format == FORMAT_LIBFFM) continue;
        /* Paddle makes a group float at its first decimal. Elsewhere a few are slips among ids. */
        name->weighs = find_weighed(names, i);
        if (name->weighs != NO_WORD)
            name->role = NAME_WEIGHT;
        else if (format == FORMAT_MULTISLOT || 2 * name->decimals > name->values)
            name->role = NAME_FEATURE;
    }
    return true;
}

void slot_names_check_seen(const struct slot_names *names, const struct source *source,
                           const struct scenario *scenario)
{
    static const char *const keys[] = {
        [NAME_IGNORED] = "ignore", [NAME_FEATURE] = "features_from", [NAME_SLOT] = "slots_from"};
    for (size_t i = 0; i < names->list.count; i++) {
        const struct slot_name *name = &names->list.items[i];
        if (name->is_seen) continue;
        ASSERT(name->role < COUNT_OF(keys) && keys[name->role]);
        problems_error(source->problems, scenario_place(scenario, "data", keys[name->role]),
                       "%s: %s has no slot '%.60s'%s", keys[name->role], source->path,
                       names->vocabulary.words.items[i],
                       name->role == NAME_IGNORED ? " to leave out" : "");
    }
}

void slot_names_free(struct slot_names *names)
{
    vocabulary_free(&names->vocabulary);
    free(names->list.items);
}
