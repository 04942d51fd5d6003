/* Logs, profilers' traces and timestamps. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const columns[] = {"t (ms)", "dur", "Wall time", "gaps(t)", "_runtime", "1"};
    if (size > 0) fuzz_trace(columns[bytes[0] % 6], bytes + 1, size - 1);
    return 0;
}
