/* absences.h: the times that faults have nodes out of a failing job, held against its limits. */
#pragma once

#include "sim/observe/ps/failing_job.h"

/* The surest of those that the job could not have survived. Its fault is 0 if there is none. */
struct finding absences_find_fatal(const struct failing_job *failure);
