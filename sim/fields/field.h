/* field.h: a table that describes a C struct, so that one table gives its JSON, the paths that
 * [expect] may name, and its reference page. */
#pragma once

#include "sim/fields/json.h"

#include <math.h>

/* With the C type of each, and how it says that there is no value. */
enum field_type {
    FIELD_TEXT,   /* char *, owned; NULL */
    FIELD_WORD,   /* An enum or int, by the field's words; NO_WORD */
    FIELD_COUNT,  /* int64_t; NO_COUNT */
    FIELD_SIZE,   /* uint32_t */
    FIELD_TIME,   /* int64_t nanoseconds; NEVER */
    FIELD_FIGURE, /* double; NaN. One that is infinite is printed as null. */
    FIELD_FLAG,   /* bool; if optional, false */
    FIELD_NODE,   /* uint32_t; NO_NODE */
    FIELD_JSON,   /* json_t *, owned; NULL */
    FIELD_STRUCT, /* A struct of `members`. */
    FIELD_OBJECT, /* A pointer to one, owned; NULL */
    FIELD_LIST,   /* A VECTOR of `item`, owned; if optional, NULL items */
};

enum { NO_COUNT = -1, NO_WORD = -1 };

struct field {
    const char *name;
    enum field_type type;
    size_t offset;
    const char *meaning;
    /* With no value, an optional field is left out, and any other is null. */
    bool is_optional;
    bool (*applies)(const void *owner); /* If this says no, it is left out whatever its value. */
    bool is_unnameable;                 /* By [expect]. */

    const char *const *words;    /* Followed by NULL. */
    const struct field *members; /* Followed by a field of zeros. */
    const struct field *item;
    size_t size; /* Of the struct, or of an item. */
};

/* Rows of a table, for the struct that FIELD_OWNER names. Each takes a meaning, then options. */
#define FIELD(type, name, member, ...)                                  \
    {                                                                   \
#name, FIELD_##type, offsetof(FIELD_OWNER, member), __VA_ARGS__ \
    }
#define PLAIN_FIELD(type, name, ...) FIELD(type, name, name, __VA_ARGS__)
#define TIME_FIELD(name, ...) FIELD(TIME, name, name##_ns, __VA_ARGS__)
#define OPTIONAL .is_optional = true
#define WITH_MEMBERS(type, table) .members = (table), .size = sizeof(type)
#define WITH_ITEMS(type, table) \
    .item = &(const struct field){"", FIELD_STRUCT, WITH_MEMBERS(type, table)}, .size = sizeof(type)
#define WITH_VALUES(c_type, type) \
    .item = &(const struct field){"", FIELD_##type}, .size = sizeof(c_type)

/* Makes an optional list present, though it may stay empty. */
#define LIST_OPEN(list) VECTOR_RESERVE(list, 1)

/* How any VECTOR is laid out. */
struct field_list {
    char *items;
    size_t count;
    size_t capacity;
};

/* Gives every field of the struct no value. It must own nothing. */
void fields_clear(const struct field *members, void *owner);
/* A cleared struct on the heap. */
void *fields_new(const struct field *members, size_t size);
#define FIELDS_NEW(type, table) ((type *)fields_new((table), sizeof(type)))

/* Frees what the struct owns. */
void fields_free(const struct field *members, void *owner);
/* After a copy of its bytes: gives the copy its own of all that it owns. */
void fields_unshare(const struct field *members, void *owner);

const struct field *fields_find(const struct field *members, const char *name);

/* For a figure that was worked out, whatever came of it. */
static inline double figure_or_null(double figure)
{
    return isfinite(figure) ? figure : INFINITY;
}
