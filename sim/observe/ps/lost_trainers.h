/* lost_trainers.h: why a job that can do without a trainer has failed all the same. */
#pragma once

#include "sim/observe/ps/failing_job.h"

/* It has lost all its trainers, too many for its quorum, or all that held the parameters. The
 * finding has no fault if none of that applies. */
struct finding what_took_too_many(const struct failing_job *failure);
