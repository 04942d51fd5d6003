/* troubles.h: the part of the cost ledger that follows the nodes which a fault has touched: what
 * holds each up now, and what that has cost it. */
#pragma once

#include "sim/observe/ps/occupation.h"

#define TROUBLE_KINDS                                                                             \
    (OBS_BIT(OBS_DROPPED) | OBS_BIT(OBS_DELAYED) | OBS_BIT(OBS_EVICTED) | OBS_BIT(OBS_JOINED) |   \
     OBS_BIT(OBS_CRASHED) | OBS_BIT(OBS_PAUSED) | OBS_BIT(OBS_RESUMED) | OBS_BIT(OBS_COMMITTED) | \
     OBS_BIT(OBS_IN_SYNC) | OBS_BIT(OBS_TOOK_OVER))

void troubles_observe(struct cost_ledger *ledger, const struct observation *observation);
/* After the node has turned to something else. */
void troubles_reconsider(struct cost_ledger *ledger, uint32_t node);

/* When the next delayed message arrives, or NEVER. */
int64_t troubles_next_expiry_ns(const struct cost_ledger *ledger);
void troubles_expire_next(struct cost_ledger *ledger);

void troubles_close(struct cost_ledger *ledger);
