/* rank_names.h: a set of ranks in few words, since a collective job may have thousands. */
#pragma once

#include "sim/scenario/node_set.h"

/* "trainer:0-1,3", in a new string. After a dozen ranges it says how many more there are. */
char *rank_names(const struct node_set *set, const struct cluster *cluster);
