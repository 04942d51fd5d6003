#include "sim/observe/ps/step_spread.h"

#include "src/base/memory.h"

static double waits_in(const struct spread_step *step)
{
    return (double)step->longest_ns * step->count - step->total_ns;
}

static double lead_in(const struct spread_step *step)
{
    return step->count > 1 ? (double)(step->longest_ns - step->second_ns) * step->count : 0;
}

void step_spread_add(struct step_spread *spread, uint32_t step, int64_t duration_ns)
{
    struct spread_step *open = &spread->open[step % SPREAD_STEPS];
    if (open->step != step) {
        spread->settled_ns += waits_in(open);
        spread->settled_lead_ns += lead_in(open);
        *open = (struct spread_step){step};
    }
    open->count++;
    open->second_ns = MAX(open->second_ns, MIN(open->longest_ns, duration_ns));
    open->longest_ns = MAX(open->longest_ns, duration_ns);
    open->total_ns += (double)duration_ns;
}

double step_spread_ns(const struct step_spread *spread)
{
    double ns = spread->settled_ns;
    for (size_t i = 0; i < SPREAD_STEPS; i++) ns += waits_in(&spread->open[i]);
    return ns;
}

double step_spread_lead_ns(const struct step_spread *spread)
{
    double ns = spread->settled_lead_ns;
    for (size_t i = 0; i < SPREAD_STEPS; i++) ns += lead_in(&spread->open[i]);
    return ns;
}
