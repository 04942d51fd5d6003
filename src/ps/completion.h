/* completion.h: when a job of servers and trainers is over. Servers answer until the run ends, so
 * that is decided outside the nodes, from what they were seen to do. */
#pragma once

#include "src/node/workload.h"

struct completion *ps_completion_create(const struct workload *workload);
