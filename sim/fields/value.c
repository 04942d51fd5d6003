#include "sim/fields/value.h"

#include "src/base/duration.h"

#include <ctype.h>
#include <string.h>

static bool has_value(const struct field *field, const void *place)
{
    switch (field->type) {
    case FIELD_WORD: return *(const int *)place != NO_WORD;
    case FIELD_COUNT: return *(const int64_t *)place != NO_COUNT;
    case FIELD_TIME: return *(const int64_t *)place != NEVER;
    case FIELD_FIGURE: return !isnan(*(const double *)place);
    case FIELD_FLAG: return *(const bool *)place || !field->is_optional;
    case FIELD_NODE: return *(const uint32_t *)place != NO_NODE;
    case FIELD_LIST: return ((const struct field_list *)place)->items || !field->is_optional;
    case FIELD_TEXT:
    case FIELD_JSON:
    case FIELD_OBJECT: return *(void *const *)place != NULL;
    default: return true;
    }
}

static bool is_struct(const struct field *field)
{
    return field->type == FIELD_STRUCT || field->type == FIELD_OBJECT;
}

/* Of a struct or an object, the value's place is that of its members. */
static struct value value_at(struct value parent, const struct field *field, const void *place)
{
    if (!has_value(field, place)) return (struct value){field, NULL, parent.cluster};
    return (struct value){field, field->type == FIELD_OBJECT ? *(void *const *)place : place,
                          parent.cluster};
}

static bool applies(struct value owner, const struct field *field)
{
    return !field->applies || field->applies(owner.place);
}

static struct value member_of(struct value owner, const struct field *field)
{
    if (!field || !owner.place || !applies(owner, field)) return (struct value){0};
    return value_at(owner, field, (const char *)owner.place + field->offset);
}

static size_t length_of(struct value list)
{
    return ((const struct field_list *)list.place)->count;
}

static struct value item_of(struct value list, size_t index)
{
    if (index >= length_of(list)) return (struct value){0};
    return value_at(list, list.field->item,
                    ((const struct field_list *)list.place)->items + index * list.field->size);
}

static struct value find_item(struct value list, const char *step)
{
    static const char *const keys[] = {"name", "node", "invariant"};
    const struct field *key = NULL;
    for (size_t i = 0; i < COUNT_OF(keys) && !key && is_struct(list.field->item); i++)
        key = fields_find(list.field->item->members, keys[i]);
    for (size_t i = 0; key && i < length_of(list); i++) {
        char *name = value_text(member_of(item_of(list, i), key));
        const bool is_it = name && text_equal(name, step);
        free(name);
        if (is_it) return item_of(list, i);
    }
    if (text_equal(step, "last")) return item_of(list, length_of(list) - 1);
    return item_of(list, isdigit((unsigned char)step[0]) ? strtoul(step, NULL, 10) : SIZE_MAX);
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

struct value value_find(struct value root, const char *path)
{
    char *copy = dotted(path);
    struct value value = root;
    for (char *rest = copy; rest && value.place;) {
        const char *step = text_split(&rest, '.');
        if (value.field->type == FIELD_LIST)
            value = find_item(value, step);
        else
            value = member_of(
                value, is_struct(value.field) ? fields_find(value.field->members, step) : NULL);
    }
    free(copy);
    return value;
}

double value_number(struct value value)
{
    if (!value.place) return NAN;
    switch (value.field->type) {
    case FIELD_COUNT: return (double)*(const int64_t *)value.place;
    case FIELD_SIZE: return *(const uint32_t *)value.place;
    case FIELD_TIME: return time_seconds(*(const int64_t *)value.place);
    case FIELD_FIGURE:
        return isfinite(*(const double *)value.place) ? *(const double *)value.place : NAN;
    case FIELD_LIST: return (double)length_of(value);
    default: return NAN;
    }
}

char *value_text(struct value value)
{
    if (!value.place) return NULL;
    switch (value.field->type) {
    case FIELD_TEXT: return text_copy(*(char *const *)value.place);
    case FIELD_WORD: return text_copy(value.field->words[*(const int *)value.place]);
    case FIELD_NODE:
        return text_copy(node_label(value.cluster, *(const uint32_t *)value.place).text);
    default: return NULL;
    }
}

/* ---- JSON ---- */

static json_t *struct_to_json(struct value owner)
{
    json_t *object = json_object();
    for (const struct field *field = owner.field->members; field->name; field++) {
        const struct value member = member_of(owner, field);
        if (member.place || (!field->is_optional && applies(owner, field)))
            json_put(object, field->name, value_to_json(member));
    }
    return object;
}

static json_t *list_to_json(struct value list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < length_of(list); i++)
        json_array_append_new(array, value_to_json(item_of(list, i)));
    return array;
}

json_t *value_to_json(struct value value)
{
    if (!value.place) return json_null();
    switch (value.field->type) {
    case FIELD_COUNT: return json_integer(*(const int64_t *)value.place);
    case FIELD_SIZE: return json_integer(*(const uint32_t *)value.place);
    case FIELD_TIME:
    case FIELD_FIGURE: return json_figure(value_number(value));
    case FIELD_FLAG: return json_boolean(*(const bool *)value.place);
    case FIELD_JSON: return json_incref(*(json_t *const *)value.place);
    case FIELD_STRUCT:
    case FIELD_OBJECT: return struct_to_json(value);
    case FIELD_LIST: return list_to_json(value);
    default: return json_owned_text(value_text(value));
    }
}

static uint32_t node_named(const char *name, const struct cluster *cluster)
{
    if (strncmp(name, "rack:", 5) == 0)
        return uplink_id((uint32_t)strtoul(name + 5, NULL, 10) % FIRST_UPLINK);
    struct node_set set = {0};
    struct text why = {0};
    const uint32_t node =
        node_set_parse(name, cluster, &set, &why) ? node_set_next(&set, 0) : NO_NODE;
    node_set_free(&set);
    free(why.items);
    return node;
}

static void read_string(const struct field *field, void *place, const char *string,
                        const struct cluster *cluster)
{
    if (field->type == FIELD_TEXT) *(char **)place = text_copy(string);
    if (field->type == FIELD_NODE) *(uint32_t *)place = node_named(string, cluster);
    for (int i = 0; field->type == FIELD_WORD && field->words[i]; i++)
        if (strcmp(field->words[i], string) == 0) *(int *)place = i;
}

static void read_number(const struct field *field, void *place, const json_t *number)
{
    if (field->type == FIELD_COUNT) *(int64_t *)place = json_integer_value(number);
    if (field->type == FIELD_SIZE) *(uint32_t *)place = (uint32_t)json_integer_value(number);
    if (field->type == FIELD_FIGURE) *(double *)place = json_number_value(number);
    if (field->type == FIELD_TIME)
        *(int64_t *)place = time_from_double(json_number_value(number) * (double)SECOND);
}

static void read_value(const struct field *field, void *place, const json_t *json,
                       const struct cluster *cluster);

static void read_list(const struct field *field, struct field_list *list, const json_t *array,
                      const struct cluster *cluster)
{
    list->count = json_array_size(array);
    list->capacity = MAX(1, list->count);
    list->items = memory_zeroed(list->capacity, field->size);
    for (size_t i = 0; i < list->count; i++) {
        fields_clear((const struct field[]){*field->item, {0}}, list->items + i * field->size);
        read_value(field->item, list->items + i * field->size, json_array_get(array, i), cluster);
    }
}

static void read_value(const struct field *field, void *place, const json_t *json,
                       const struct cluster *cluster)
{
    if (field->type == FIELD_JSON) *(json_t **)place = json_deep_copy(json);
    if (field->type == FIELD_FLAG) *(bool *)place = json_is_true(json);
    if (json_is_string(json)) read_string(field, place, json_string_value(json), cluster);
    if (json_is_number(json)) read_number(field, place, json);
    if (json_is_array(json) && field->type == FIELD_LIST) read_list(field, place, json, cluster);
    if (!json_is_object(json) || !is_struct(field)) return;
    if (field->type == FIELD_OBJECT)
        place = *(void **)place = fields_new(field->members, field->size);
    fields_from_json(field->members, place, json, cluster);
}

void fields_from_json(const struct field *members, void *owner, const json_t *json,
                      const struct cluster *cluster)
{
    for (const struct field *field = members; field->name; field++)
        read_value(field, (char *)owner + field->offset, json_object_get(json, field->name),
                   cluster);
}

/* ---- Paths ---- */

static void suggest(const struct field *members, const char *path, size_t known, const char *wrong,
                    struct text *why)
{
    struct nearest nearest = {.wrong = wrong};
    for (const struct field *field = members; field->name; field++)
        if (!field->is_unnameable) nearest_offer(&nearest, field->name);
    if (nearest.best)
        text_add(why, "; did you mean '%.*s%s%.60s'?", (int)known, path, nearest.best,
                 path + known + strlen(wrong));
}

bool fields_have_path(const struct field *members, const char *path, struct text *why)
{
    char *shown = dotted(path);
    char *copy = text_copy(shown);
    const struct field *field = &(struct field){.type = FIELD_STRUCT, .members = members};
    const struct field *owner = NULL;
    const char *step = NULL;
    for (char *rest = copy; rest && field;) {
        owner = field;
        step = strsep(&rest, ".");
        field = is_struct(owner) ? fields_find(owner->members, step) : owner->item;
        if (field && field->is_unnameable) field = NULL;
    }
    const bool is_known = field && !is_struct(field);
    if (!is_known) text_add(why, "unknown key '%.60s': the summary has no such value", path);
    if (!is_known && field)
        text_add(why, "; did you mean '%.60s.%s'?", shown, field->members->name);
    if (!field && is_struct(owner))
        suggest(owner->members, shown, (size_t)(step - copy), step, why);
    free(copy);
    free(shown);
    return is_known;
}
