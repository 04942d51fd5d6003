/* value.h: one value inside a struct that a table of fields describes: found by its path, and
 * turned into JSON and back.
 *
 * A path is names joined by dots. Within a list, a step of the path is a place counted from 0,
 * `last`, or an item's "name", "node" or "invariant". */
#pragma once

#include "sim/fields/field.h"

struct value {
    const struct field *field;
    const void *place;             /* NULL if there is no value. */
    const struct cluster *cluster; /* For the names of nodes. */
};

struct value value_find(struct value root, const char *path);

/* NaN unless it is a number. Times are seconds, and a list is its length. */
double value_number(struct value value);

/* Of a text, a word or a node, in a new string; otherwise NULL. */
char *value_text(struct value value);

json_t *value_to_json(struct value value);

/* Fills a cleared struct. What the JSON lacks, or has as another type, keeps no value. */
void fields_from_json(const struct field *members, void *owner, const json_t *json,
                      const struct cluster *cluster);

/* Whether [expect] may name `path`. If not, it says so in `why`, with the nearest that it may. */
bool fields_have_path(const struct field *members, const char *path, struct text *why);
