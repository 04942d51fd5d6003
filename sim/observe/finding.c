#include "sim/observe/finding.h"
#include "src/base/duration.h"

/* How long the job would have had to wait. A lost message is sent again, so it ranks as a short
 * wait unless its fault lasts. */
static int64_t delay_of(const struct finding *finding)
{
    const bool is_lost_once = finding->message_fault.fault > 0 && finding->until_ns == NEVER;
    if (finding->is_lasting) return NEVER;
    return is_lost_once ? TIME_MAX : finding->until_ns;
}

static bool is_absent(const struct finding *finding)
{
    return finding_fault(finding) > 0 || finding->state == STATE_NOT_STARTED ||
           finding->state == STATE_FINISHED;
}

/* What the job could not have survived comes first: a fault before mere slowness, the one that
 * would have gone on longest, and then the earliest before its consequences. */
bool finding_is_deeper(const struct finding *a, const struct finding *b)
{
    if (is_absent(a) != is_absent(b)) return is_absent(a);
    if ((a->fault > 0) != (b->fault > 0) &&
        (a->held_up_by > 0 || b->held_up_by > 0 || a->restarted_by > 0 || b->restarted_by > 0))
        return a->fault > 0;
    if (is_absent(a) && delay_of(a) != delay_of(b)) return delay_of(a) > delay_of(b);
    return a->since_ns < b->since_ns;
}
