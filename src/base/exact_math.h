/* exact_math.h: functions that give the same bits on every CPU, which libm's do not. */
#pragma once

double exact_exp(double x);
double exact_log(double x);
double exact_log1p(double x);
double exact_cospi(double x);
