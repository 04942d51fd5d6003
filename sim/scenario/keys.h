/* keys.h: the one table of scenario keys. It drives parsing, defaults, warnings and help. */
#pragma once

#include "sim/scenario/scenario.h"

enum value_type {
    VALUE_COUNT, /* uint32_t; the key's one word is COUNT_WORD. */
    VALUE_SEED,
    VALUE_NUMBER,
    VALUE_FLAG,
    VALUE_WORD,     /* An enum, in the order of the key's words. */
    VALUE_WORD_SET, /* uint32_t, a bit per word. */
    VALUE_NAME,
    VALUE_PATH,
    VALUE_DURATION,
    VALUE_LIMIT,
    VALUE_SIZE,
    VALUE_RATE,
    VALUE_DISTRIBUTION,
    VALUE_COUNT_LIST,
    VALUE_STEP_RANGE,
    VALUE_NODES,
    VALUE_MESSAGES,
    VALUE_MOMENT,
    VALUE_PERIOD,
    VALUE_RECURRENCE,
};

/* What must be so for a key to have any effect. */
enum need {
    NEEDS_NOTHING,
    NEEDS_WALL_CLOCK,
    NEEDS_SYNC,
    NEEDS_QUORUM,
    NEEDS_WAITING, /* sync, ssp or allreduce. */
    NEEDS_POLICY,  /* sync or ssp. */
    NEEDS_RETRY_POLICY,
    NEEDS_SSP,
    NEEDS_RING,
    NEEDS_FIXED_MEMBERS,
    NEEDS_REPLICAS,
    NEEDS_GEO,
    NEEDS_SERVERS,
    NEEDS_THREADS,
    NEEDS_QUEUE_MODE,
    NEEDS_COMMUNICATOR,
    NEEDS_BACKGROUND_SENDER,
    NEEDS_INDEPENDENT_PULL,
    NEEDS_OWN_STEPS,
    NEEDS_EPOCHS,
    NEEDS_HEARTBEAT,
    NEEDS_HETERS,
    NEEDS_PARAMETERS,
    NEEDS_MODEL,
    NEEDS_FILE,
    NEEDS_SYNTHETIC,
    NEEDS_SYNTHETIC_CTR,
    NEEDS_MANY_CLASSES,
    NEEDS_ANY_TASK,
    NEEDS_HIDDEN,
    NEEDS_CTR,
    NEEDS_MOMENTUM,
    NEEDS_DECAY,
    NEEDS_PRETEND_TABLE,
    NEEDS_CHECKPOINTS,
    NEEDS_OTHER_BARRIER,
    NEEDS_SCRIPT,
    NEEDS_RACKS,
    NEEDS_UPLINKS,
    /* Of the key's own fault. */
    NEEDS_CRASH,
    NEEDS_SLOW,
    NEEDS_DELAY,
    NEEDS_MESSAGE_FAULT,
    NEEDS_LASTING_FAULT,
};

struct key {
    const char *section;
    const char *name;
    enum value_type type;
    size_t offset; /* In struct scenario, struct node_override or struct fault, by the section. */
    /* As it would be written; in (brackets) if it is worked out, and the field starts as zero. */
    const char *fallback;
    const char *meaning;
    const char *const *words;
    double least; /* Of a count, a number, or a duration in nanoseconds. */
    double most;  /* Of a count or a number; 0 for the type's own limit. */
    enum need need;
};

struct section_kind {
    const char *type;
    const char *name; /* What follows the type, such as "NODES"; NULL for a plain section. */
    const char *meaning;
};

/* Each ends with an entry of zeros. Keys are grouped by section. */
extern const struct key KEYS[];
extern const struct section_kind SECTION_KINDS[];

const struct key *key_find(const char *section, const char *name);
const struct section_kind *section_kind_find(const char *type);

/* values.c. `field` is the key's place in its structure; a failed parse leaves it safe to free.
 * `scenario` gives the nodes and messages that a value may name, and may be NULL if it names none.
 */
bool key_parse(const struct key *key, const char *text, const struct scenario *scenario,
               void *field, struct text *why);
void key_free_value(const struct key *key, void *field);
/* "duration", "sync | async" and so on. */
char *key_describe_type(const struct key *key);

/* validation.c: what single keys cannot say. */
/* An override of `steps`, `epochs` or `total_steps` takes the place of the file's; and so for
 * `uplink` and `oversubscription`. */
void scenario_yield_to_overrides(struct document *document);
/* Sets aside the keys that describe psim's own training. */
void scenario_yield_to_script(struct scenario *scenario);
void scenario_fill_in(struct scenario *scenario, struct problems *problems);
void scenario_check_fault(const struct scenario *scenario, struct fault *fault, size_t section,
                          struct problems *problems);
/* Why the key has no effect, or NULL. `fault` is NULL unless the key is a fault's. */
const char *key_idle_because(const struct key *key, const struct scenario *scenario,
                             const struct fault *fault);
