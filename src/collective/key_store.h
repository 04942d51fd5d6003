/* key_store.h: the keys and values that a job's ranks share. */
#pragma once

#include "src/base/id_map.h"
#include "src/base/memory.h"
#include "src/collective/collective_protocol.h"

/* A request's parts are the name of a store, its keys and then its values. Numbers and truths are
 * decimal text. */
enum store_verb {
    STORE_SET,
    STORE_APPEND,
    STORE_ADD,
    STORE_COMPARE_SET, /* The expected value, and then the new one. */
    STORE_DELETE,
    STORE_CHECK,
    STORE_COUNT,
    STORE_GET, /* This and the next wait for their keys. */
    STORE_WAIT,
    STORE_VERBS,
};

extern const char *const STORE_VERB_NAMES[STORE_VERBS];

struct store_entry {
    uint64_t space;
    struct payload *key;
    struct payload *value; /* NULL once it is deleted. */
};

/* All zeros is empty. */
struct key_store {
    VECTOR(struct store_entry) entries;
    struct id_map numbers; /* From 1, by the hash of store and key. */
};

/* The answer as call data, or NULL if it has to wait. */
struct payload *key_store_apply(struct key_store *store, const struct payload *request);
/* Why it has to: a text, with its NUL, as call data. */
struct payload *key_store_explain(const struct key_store *store, const struct payload *request);
void key_store_free(struct key_store *store);
