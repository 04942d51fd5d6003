#include "sim/observe/finding.h"

/* Faults before mere slowness, and the earliest fault before its consequences. */
bool finding_is_deeper(const struct finding *a, const struct finding *b)
{
    const bool a_is_fault = a->fault > 0 || a->state == STATE_NOT_STARTED;
    const bool b_is_fault = b->fault > 0 || b->state == STATE_NOT_STARTED;
    return a_is_fault != b_is_fault ? a_is_fault : a->since_ns < b->since_ns;
}
