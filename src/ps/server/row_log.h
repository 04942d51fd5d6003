/* row_log.h: when each sparse row last changed, so that a geo trainer can ask what is new. */
#pragma once

#include "src/base/id_map.h"
#include "src/base/memory.h"
#include "src/node/payload.h"

struct row_change {
    uint64_t id;
    uint32_t version;
};

/* All zeros is empty. */
struct row_log {
    VECTOR(struct row_change) changes; /* Ascending by version, with outdated ones among them. */
    struct id_map versions;            /* Of each row's last change. */
};

/* `version` is no less than any before. */
void row_log_add(struct row_log *log, uint64_t id, uint32_t version);
/* The ids of the rows that changed at `version` or later. */
struct payload *row_log_since(const struct row_log *log, uint32_t version);
void row_log_free(struct row_log *log);
