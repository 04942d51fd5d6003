/* rank_layout.h: how one run on the virtual clock uses several MPI ranks. The result is the same in
 * all layouts. */
#pragma once

#include "sim/plan/plan.h"

/* Never LAYOUT_FASTEST. Needs the plan's corpus and its model's shape. */
enum rank_layout rank_layout_choose(const struct plan *plan);

/* Whether node n lives on rank n mod the number of ranks. Otherwise all live on one. */
static inline bool rank_layout_spreads_nodes(enum rank_layout layout)
{
    return layout == LAYOUT_WINDOWS || layout == LAYOUT_TURNS;
}
