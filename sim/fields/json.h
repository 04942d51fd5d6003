/* json.h: psim's kinds of value as JSON, for what is printed, stored or sent. */
#pragma once

#include "sim/scenario/node_set.h"

#include <jansson.h>

/* null if it is not finite. */
json_t *json_figure(double value);
/* Seconds; null for NEVER. */
json_t *json_time(int64_t ns);
json_t *json_count(uint64_t count);
json_t *json_digest(uint64_t digest);
/* Bytes that are not UTF-8 become question marks. */
json_t *json_text(const char *text);
/* The same, and frees `text`. */
json_t *json_owned_text(char *text);
json_t *json_node(const struct cluster *cluster, uint32_t node);
/* A list of the first `most`. */
json_t *json_nodes(const struct cluster *cluster, const struct node_set *set, uint32_t most);

/* Takes over `value`. */
static inline void json_put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value);
}

/* Readers for a path of keys joined by dots. What is absent reads as 0, -1 or "". */
double json_number_at(const json_t *object, const char *path);
int64_t json_time_at(const json_t *object, const char *path);
const char *json_text_at(const json_t *object, const char *path);

/* Indented, with the digits that times and floats need, in a new string. */
char *json_print(const json_t *value);

/* The same on standard output. Takes over `value`. */
void json_put_line(json_t *value);
