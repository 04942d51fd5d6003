/* What the faults of a script's forward pass do: they wait for the next, which takes them. */
#include "sim/world/faults.h"

static void await_pass(struct world *world, struct machine *machine, struct node_fault *node_fault)
{
    (void)world;
    machine->node_faults->strikes_pass = node_fault->number;
}

const struct fault_effect nan_effect = {.begin = await_pass};
const struct fault_effect error_effect = {.begin = await_pass};
