/* synthetic.h: rows made up from the seed, for scenarios with no data file. */
#pragma once

#include "sim/scenario/scenario.h"

struct dataset synthetic_rows(const struct scenario *scenario);
