#include "sim/fields/field.h"

#include "src/base/duration.h"

#include <string.h>

static void clear(const struct field *field, void *place)
{
    switch (field->type) {
    case FIELD_WORD: *(int *)place = NO_WORD; break;
    case FIELD_COUNT: *(int64_t *)place = NO_COUNT; break;
    case FIELD_SIZE: *(uint32_t *)place = 0; break;
    case FIELD_TIME: *(int64_t *)place = NEVER; break;
    case FIELD_FIGURE: *(double *)place = NAN; break;
    case FIELD_FLAG: *(bool *)place = false; break;
    case FIELD_NODE: *(uint32_t *)place = NO_NODE; break;
    case FIELD_STRUCT: fields_clear(field->members, place); break;
    case FIELD_LIST: memset(place, 0, sizeof(struct field_list)); break;
    case FIELD_TEXT:
    case FIELD_JSON:
    case FIELD_OBJECT: memset(place, 0, sizeof(void *)); break;
    }
}

void fields_clear(const struct field *members, void *owner)
{
    for (const struct field *field = members; field->name; field++)
        clear(field, (char *)owner + field->offset);
}

void *fields_new(const struct field *members, size_t size)
{
    void *owner = memory_zeroed(1, size);
    fields_clear(members, owner);
    return owner;
}

static void release(const struct field *field, void *place)
{
    if (field->type == FIELD_TEXT) free(*(char **)place);
    if (field->type == FIELD_JSON) json_decref(*(json_t **)place);
    if (field->type == FIELD_STRUCT) fields_free(field->members, place);
    if (field->type == FIELD_OBJECT && *(void **)place) {
        fields_free(field->members, *(void **)place);
        free(*(void **)place);
    }
    if (field->type != FIELD_LIST) return;
    const struct field_list *list = place;
    for (size_t i = 0; i < list->count; i++) release(field->item, list->items + i * field->size);
    free(list->items);
}

void fields_free(const struct field *members, void *owner)
{
    for (const struct field *field = members; field->name; field++)
        release(field, (char *)owner + field->offset);
}

static void unshare(const struct field *field, void *place)
{
    if (field->type == FIELD_TEXT && *(char **)place) *(char **)place = text_copy(*(char **)place);
    if (field->type == FIELD_JSON) json_incref(*(json_t **)place);
    if (field->type == FIELD_STRUCT) fields_unshare(field->members, place);
    if (field->type == FIELD_OBJECT && *(void **)place) {
        *(void **)place = memory_copy(*(void **)place, 1, field->size);
        fields_unshare(field->members, *(void **)place);
    }
    struct field_list *list = place;
    if (field->type != FIELD_LIST || !list->items) return;
    list->items = memory_copy(list->items, list->capacity, field->size);
    for (size_t i = 0; i < list->count; i++) unshare(field->item, list->items + i * field->size);
}

void fields_unshare(const struct field *members, void *owner)
{
    for (const struct field *field = members; field->name; field++)
        unshare(field, (char *)owner + field->offset);
}

const struct field *fields_find(const struct field *members, const char *name)
{
    for (const struct field *field = members; field->name; field++)
        if (strcmp(field->name, name) == 0) return field;
    return NULL;
}
