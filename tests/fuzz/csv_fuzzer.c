/* Every table is read both as training rows and as a trace. */
#include "sim/data/trace_file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_corpus("csv", bytes, size);

    struct problems problems = {0};
    struct distribution distribution = {.file = text_copy(fuzz_file(0, bytes, size)),
                                        .column = text_copy("t_ms")};
    struct trace_file *file =
        trace_file_read(&distribution, DECIMAL_DETECTED, (struct place){0}, &problems);
    ASSERT(!file == (problems.error_count > 0));
    if (file) {
        for (size_t w = 0; w < file->trace.workers; w++)
            ASSERT(file->trace.offsets[w] < file->trace.offsets[w + 1]);
        trace_file_destroy(file);
    }
    distribution_free(&distribution);
    problems_free(&problems);
    return 0;
}
