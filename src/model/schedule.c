#include "src/model/schedule.h"

#include "src/base/exact_math.h"
#include "src/base/fatal.h"

static double power(double base, double exponent)
{
    return exponent == 0 ? 1 : exact_exp(exponent * exact_log(base));
}

double schedule_factor(const struct schedule *schedule, uint64_t updates)
{
    if (updates < schedule->warmup) return (double)(updates + 1) / schedule->warmup;
    if (schedule->kind == SCHEDULE_CONSTANT) return 1;
    ASSERT(schedule->period > 0);
    const uint64_t since_warmup = updates - schedule->warmup;
    const uint64_t whole_periods = since_warmup / schedule->period;
    const double periods = (double)since_warmup / schedule->period;
    if (schedule->kind == SCHEDULE_STEP) return power(schedule->decay, (double)whole_periods);
    if (schedule->kind == SCHEDULE_EXPONENTIAL) return power(schedule->decay, periods);
    return schedule->decay + (1 - schedule->decay) * (1 + exact_cospi(periods)) / 2;
}
