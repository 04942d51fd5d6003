/* Logs, profilers' traces, timestamps and histories of outages. */
#include "sim/data/outages.h"
#include "tests/fuzz/fuzz.h"

static void fuzz_history(const uint8_t *bytes, size_t size)
{
    struct problems problems = {0};
    struct outages *outages = outages_read(fuzz_file(0, bytes, size), 1000000000, DECIMAL_DETECTED,
                                           (struct place){0}, &problems);
    ASSERT(!outages == (problems.error_count > 0));
    for (size_t m = 0; outages && m < outages->machines; m++) {
        ASSERT(outages->offsets[m] <= outages->offsets[m + 1]);
        for (size_t i = outages->offsets[m]; i < outages->offsets[m + 1]; i++)
            ASSERT(outages->list[i].start_ns <= outages->list[i].end_ns);
    }
    if (outages) outages_destroy(outages);
    problems_free(&problems);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const columns[] = {"t (ms)", "dur", "Wall time", "gaps(t)", "_runtime", "1"};
    if (size > 0) fuzz_trace(columns[bytes[0] % 6], bytes + 1, size - 1);
    if (size > 0 && bytes[0] % 6 == 5) fuzz_history(bytes + 1, size - 1);
    return 0;
}
