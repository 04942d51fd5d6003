/* Pairs of form feeds part the input into files: two dumps or traces, as pickles or JSON, and logs.
 * All go through the diagnosis and its words, and the first is also read as a table of calls. */
#include "sim/data/call_table.h"
#include "sim/evidence/evidence_readers.h"
#include "sim/evidence/settlement.h"
#include "sim/result/explain.h"
#include "sim/run/post_mortem.h"
#include "tests/fuzz/fuzz.h"

/* Thousands of ranks would only slow the search. */
enum { RANKS_DIAGNOSED = 300 };

static void diagnose_and_explain(struct evidence *evidence)
{
    evidence_settle(evidence);
    if (evidence->servers + evidence->ranks.count > RANKS_DIAGNOSED) return;
    const struct description description = evidence_description(evidence);
    struct post_mortem post_mortem = post_mortem_run(evidence, &description, NULL);
    struct text text = {0};
    explain_results(&text, post_mortem.result);
    explain_diagnosis(&text, post_mortem.result);
    for (const char *c = text.items; *c; c++) ASSERT(*c == '\n' || (unsigned char)*c >= ' ');
    json_decref(result_to_json(post_mortem.result));
    free(text.items);
    post_mortem_free(&post_mortem);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const names[] = {"rank_0", "rank_1", "log2.txt", "job.out"};
    struct evidence evidence = {0};
    for (size_t i = 0; i < COUNT_OF(names) && size > 0; i++) {
        const uint8_t *end = memmem(bytes, size, "\f\f", 2);
        const size_t length = end ? (size_t)(end - bytes) : size;
        const char *path = fuzz_file(0, bytes, length);
        evidence_read_file(&evidence, path, names[i]);
        struct problems problems = {0};
        struct call_table *table = i == 0 ? call_table_read(path, 4, &problems) : NULL;
        ASSERT(i > 0 || !table == (problems.error_count > 0));
        call_table_destroy(table);
        problems_free(&problems);
        bytes += MIN(size, length + 2);
        size -= MIN(size, length + 2);
    }
    if (evidence.dumps + evidence.logs + evidence.traces > 0) diagnose_and_explain(&evidence);
    evidence_free(&evidence);
    return 0;
}
