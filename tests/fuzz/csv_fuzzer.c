/* Every table is read both as training rows and as a trace. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_corpus("csv", bytes, size);
    fuzz_trace("t_ms", bytes, size);
    return 0;
}
