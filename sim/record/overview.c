#include "sim/record/overview.h"

#include "src/base/duration.h"

#include <string.h>

static void widen_to(struct overview *overview, int64_t end_ns)
{
    for (; end_ns >> overview->width_bits >= OVERVIEW_BINS; overview->width_bits++) {
        for (size_t bin = 0; bin < OVERVIEW_BINS / 2; bin++)
            for (size_t p = 0; p < CATEGORY_ABSENT; p++)
                overview->spent_ns[bin][p] =
                    overview->spent_ns[2 * bin][p] + overview->spent_ns[2 * bin + 1][p];
        memset(overview->spent_ns[OVERVIEW_BINS / 2], 0, sizeof overview->spent_ns / 2);
    }
}

void overview_add(struct overview *overview, const struct span *span)
{
    widen_to(overview, span->to_ns);
    for (int64_t from_ns = span->from_ns; from_ns < span->to_ns;) {
        const int64_t bin = from_ns >> overview->width_bits;
        const int64_t to_ns = MIN(span->to_ns, (bin + 1) << overview->width_bits);
        overview->spent_ns[bin][span->time_category] += to_ns - from_ns;
        from_ns = to_ns;
    }
}

size_t overview_finish(struct overview *overview, uint32_t node, int64_t end_ns,
                       struct overview_row *rows)
{
    static const int64_t absent_ns[CATEGORY_ABSENT] = {0};
    widen_to(overview, end_ns);
    size_t count = 0;
    for (int64_t bin = 0; bin <= end_ns >> overview->width_bits; bin++) {
        const int64_t *spent_ns = overview->spent_ns[bin];
        if (memcmp(spent_ns, absent_ns, sizeof absent_ns) == 0) continue;
        rows[count++] = (struct overview_row){
            .start = time_seconds(bin << overview->width_bits),
            .end = time_seconds(MIN(end_ns, (bin + 1) << overview->width_bits)),
            .computing = time_seconds(spent_ns[CATEGORY_COMPUTING]),
            .transferring = time_seconds(spent_ns[CATEGORY_TRANSFERRING]),
            .waiting = time_seconds(spent_ns[CATEGORY_WAITING]),
            .down = time_seconds(spent_ns[CATEGORY_DOWN]),
            .node = (int32_t)node};
    }
    return count;
}
