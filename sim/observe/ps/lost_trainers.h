/* lost_trainers.h: why a job that can do without a trainer has failed all the same. Each search
 * gives a finding with no fault if it does not apply. */
#pragma once

#include "sim/observe/ps/failing_job.h"

/* It has lost all its trainers, too many for its quorum, or all that held the parameters. */
struct finding what_took_too_many(const struct failing_job *failure);

/* It would have ended before it missed a trainer's heartbeats, but something kept it running. */
struct finding what_outlasted_a_silence(const struct failing_job *failure);
