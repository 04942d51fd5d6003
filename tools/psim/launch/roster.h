/* roster.h: every process of the job, from what each pod offers at the meeting. An offer has the
 * fields that Paddle's launcher reads and writes. */
#pragma once

#include "tools/psim/launch/settings.h"

#include <jansson.h>

struct member {
    uint32_t stage;
    uint32_t pod;
    uint32_t local_index; /* Among its pod's of the same role; set for this pod's only. */
    struct endpoint endpoint;
};

struct roster {
    struct cluster cluster;
    VECTOR(struct member) members; /* By node number. */
    struct strings endpoints[STAGES_MAX];
    uint32_t pod;  /* This launcher's place. */
    uint32_t pods; /* That came to the meeting; without one, the hosts that the lists name. */
    uint32_t
        hosts; /* The same, with this machine counted once even if it is listed by two names. */
    uint32_t local_count;
    bool is_all_psim; /* Otherwise some pod is Paddle's, and tells nothing after the meeting. */
    char *collective_master;
    uint16_t gloo_port;
};

/* This pod's offer, with `ports` holding the ports that it names. */
json_t *offer_create(const struct settings *settings, const char *name, const char *host,
                     struct ports *ports, struct problems *problems);
/* The address of the pod that made it, or "". */
struct endpoint offer_address(const json_t *offer);

/* `offers` are in the pods' order. Free the roster even after an error. */
struct roster roster_create(const struct settings *settings, const json_t *offers, uint32_t pod,
                            struct problems *problems);
void roster_free(struct roster *roster);
