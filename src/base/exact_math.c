#include "src/base/exact_math.h"

#include <sleef.h>

double exact_exp(double x)
{
    return Sleef_cinz_expd1_u10purec(x);
}

double exact_log(double x)
{
    return Sleef_cinz_logd1_u35purec(x);
}

double exact_log1p(double x)
{
    return Sleef_cinz_log1pd1_u10purec(x);
}

double exact_cospi(double x)
{
    return Sleef_cinz_cospid1_u05purec(x);
}
