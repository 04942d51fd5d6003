/* heter.h: the heter role: a pipeline stage that runs the dense part of its trainers' steps. */
#pragma once

#include "src/node/node.h"
#include "src/ps/protocol/job.h"

struct node *heter_create(struct node identity);
