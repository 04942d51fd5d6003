/* intervals.h: what a sample says about the whole, with 95% confidence. The results are the same
 * bits on every CPU. */
#pragma once

#include <stdint.h>

#define CONFIDENCE 0.95

/* What cannot be told from the sample is NaN. */
struct interval {
    double estimate;
    double low;
    double high;
};

/* Independent pairs of an amount and its base, such as timeouts and steps. All zeros is empty. */
struct sample {
    uint64_t count;
    double mean_amount, mean_base;
    double amount_squares, base_squares, products; /* Sums, of deviations from the means. */
};

/* A base of 1 throughout makes the ratio a plain mean. */
void sample_add(struct sample *sample, double amount, double base);
/* All amounts over all bases, with Student's interval. */
struct interval sample_ratio(const struct sample *sample);

/* A share, with Wilson's interval. `trials` is at least 1. */
struct interval share_of(uint64_t hits, uint64_t trials);

/* The t that Student's distribution exceeds, in either direction, one time in twenty. */
double student_critical(uint64_t degrees_of_freedom);

/* The rest are one-sided and exact, for events that are rare in independent trials. */

/* The fewest trials in which seeing no event shows that its rate is at most `rate`. */
uint64_t trials_to_show(double rate);
/* The least rate that so many trials can show. */
double rate_shown_by(uint64_t trials);
/* The most events in `trials`, at least trials_to_show(rate), that still show `rate`. */
uint64_t most_events_showing(double rate, uint64_t trials);
