/* ps_workload.h: psim's own servers, trainers and heters, as a workload. */
#pragma once

#include "src/node/workload.h"
#include "src/ps/protocol/job.h"

/* `job` must outlive it. */
struct workload ps_workload(const struct job *job);
