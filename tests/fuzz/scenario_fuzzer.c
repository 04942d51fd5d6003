/* A scenario that is accepted must, once printed, be accepted again. No file it names is opened. */
#include "sim/scenario/scenario.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const struct scenario_context context = {.ranks = 4};
    struct problems problems = {0};
    struct document *document = document_read(fuzz_file(0, bytes, size), &problems);
    struct scenario *scenario = document ? scenario_create(document, context, &problems) : NULL;
    ASSERT(!scenario == (problems.error_count > 0));
    if (scenario) {
        char *text = document_print(scenario->document);
        struct document *printed = document_parse("printed.ini", text, &problems);
        struct scenario *again = scenario_create(printed, context, &problems);
        ASSERT(again && printed->entries.count == scenario->document->entries.count);
        scenario_destroy(again);
        document_destroy(printed);
        free(text);
    }
    free(problems_format(&problems));
    scenario_destroy(scenario);
    document_destroy(document);
    problems_free(&problems);
    return 0;
}
