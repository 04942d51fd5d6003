/* peers.h: what the pods of a running job know of each other. Each keeps a note on the board:
 *
 *   beat        a counter that shows that it lives
 *   training    whether any of its trainers is up or due to start
 *   finished    whether any of them has finished
 *   cause       why it ends the job, if it does: see cause_create
 *   sightings, callees   in a watched job: see sightings.h and callees.h
 *   ended       whether all its processes are gone; with it come children, hits and first_hit */
#pragma once

#include "tools/psim/launch/launch.h"

struct pod_peer {
    json_t *note; /* The latest that the board has shown; NULL before the first. */
    int64_t heard_ns;
};

struct peers {
    struct launch *launch;
    uint32_t count;   /* With this pod; 1 if the others cannot be heard. */
    uint32_t own;     /* This pod's place in `list`. */
    bool is_on_board; /* Otherwise this pod hears only itself. */
    struct pod_peer *list;
    uint64_t beat;
};

/* `node` and `tail` may be NULL. Takes over `reason` and `tail`. */
json_t *cause_create(const char *outcome, int status, const char *node, char *reason, char *tail);

struct peers peers_create(struct launch *launch);
void peers_free(struct peers *peers);

/* Offers `note` to the board, and takes what the board has. Takes over `note`. */
void peers_exchange(struct peers *peers, json_t *note, int64_t now_ns);

/* Pods that only share lists start without each other, and one that Paddle's launcher runs is never
 * heard. So there a pod counts from its first note on. */
bool peers_have_heard(const struct peers *peers, uint32_t pod);

/* Whether it has fallen silent before it ended. */
bool peers_have_lost(const struct peers *peers, uint32_t pod, int64_t now_ns);

/* Whether some pod has said so. */
bool peers_any(const struct peers *peers, const char *field, bool value);
/* Whether every pod has said so. */
bool peers_all(const struct peers *peers, const char *field, bool value);
/* The earliest that any pod has given, or NULL. */
json_t *peers_first_cause(const struct peers *peers);

/* A cause if some other pod has been silent for too long, and otherwise NULL. */
json_t *peers_find_silence(const struct peers *peers, int64_t now_ns);
/* How many pods have fallen silent before they ended, or were never heard. */
uint32_t peers_count_lost(const struct peers *peers, int64_t now_ns);
/* Whether there is nothing more to hear: each pod has ended or is lost. */
bool peers_are_over(const struct peers *peers, int64_t now_ns);
