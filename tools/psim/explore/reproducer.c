#include "tools/psim/explore/reproducer.h"

#include "sim/result/expectation.h"
#include "sim/result/explain.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static void expect_by_default(struct document *document, const char *key, const char *claim)
{
    if (!document_find(document, "expect", key)) document_set(document, "expect", key, claim, NULL);
}

static void excuse_fault(struct document *document, const char *name)
{
    if (strpbrk(name, ".=:[\"'")) return; /* No key can name it. */
    char *key = text_format("faults.%s.fired", name);
    expect_by_default(document, key, ">= 0");
    free(key);
}

static bool first_opens_a_section(const struct document *document, size_t line)
{
    for (size_t i = 0; i < document->sections.count; i++)
        if (document->sections.items[i].line == line) return true;
    return false;
}

/* document_set opens a section anew at the end. This puts such keys with the others of their
 * section, as a person would. */
static char *print_gathered(const struct document *document)
{
    const struct entry *entries = document->entries.items;
    /* For each line, the one that it is printed with; 0 to leave it out. */
    size_t *homes = NEW_ARRAY(size_t, document->lines.count + 1);
    size_t *section_ends = NEW_ARRAY(size_t, document->sections.count);
    bool is_stray = false;
    for (size_t line = 1, next = 0; line <= document->lines.count; line++) {
        const char *text = document->lines.items[line - 1];
        const bool is_header = text[strspn(text, " \t")] == '[';
        if (is_header) is_stray = !first_opens_a_section(document, line);
        homes[line] = is_header && is_stray ? 0 : line;
        if (next == document->entries.count || entries[next].line != line) continue;
        const size_t section = entries[next++].section;
        if (is_stray)
            homes[line] = MAX(section_ends[section], document->sections.items[section].line);
        else
            section_ends[section] = line;
    }
    struct text text = {0};
    bool follows_gap = true;
    for (size_t line = 1; line <= document->lines.count; line++) {
        const bool is_gap = !document->lines.items[line - 1][0];
        if (homes[line] != line || (is_gap && follows_gap)) continue;
        follows_gap = is_gap;
        text_add(&text, "%s\n", document->lines.items[line - 1]);
        for (size_t i = 0; i < document->entries.count; i++)
            if (entries[i].line != line && homes[entries[i].line] == line)
                text_add(&text, "%s\n", document->lines.items[entries[i].line - 1]);
    }
    text.count -= follows_gap && text.count > 0;
    text_add(&text, "%s", "");
    free(section_ends);
    free(homes);
    return text_take(&text);
}

/* Once the bug is mended the job may well abort, or end before a fault is due, as it may under
 * `psim explore`. */
static char *write_scenario(const struct explorer *explorer, const struct trial *trial)
{
    const struct scenario *scenario = explorer->dimensions.scenario;
    struct document *document = trial_write(trial, scenario);
    expect_by_default(document, "outcome",
                      explorer->fails_unaided            ? "completed"
                      : explorer_forbids_hangs(explorer) ? "!= hung"
                                                         : "!= diverged");
    expect_by_default(document, "violations", "0");
    for (size_t i = 0; i < scenario->faults.count; i++)
        excuse_fault(document, scenario->faults.items[i].name);
    for (size_t i = 0; i < trial->fault_count; i++)
        excuse_fault(document, drawn_fault_name(&trial->faults[i]).text);
    char *text = print_gathered(document);
    document_destroy(document);
    return text;
}

static struct result *run_text(const struct explorer *explorer, const char *path, const char *text)
{
    struct problems problems = {0};
    struct document *document = document_parse(path, text, &problems);
    struct result *result = explorer_replay(explorer, document);
    document_destroy(document);
    problems_free(&problems);

    return result;
}

static char *describe(const struct failure *failure, const struct result *result)
{
    struct text text = {0};
    if (failure->kind == FAILURE_VIOLATION && result->violations.count > 0)
        text_add(&text, "%s: %s", failure->name, result->violations.items[0].message);
    else if (failure->kind == FAILURE_SCRIPT)
        text_add(&text, "the script does not complete, even with no fault");
    else if (failure->kind == FAILURE_HANG)
        text_add(&text, "the job hangs, although every timeout and deadline is finite");
    for (size_t i = 0; i < result->expectations.count && text.count == 0; i++) {
        const struct expectation *expectation = &result->expectations.items[i];
        if (expectation->held ||
            strncmp(expectation->key, failure->name, strlen(failure->name)) != 0)
            continue;
        text_add(&text, "expected ");
        explain_expectation(&text, expectation);
    }
    return text_take(&text);
}

/* Takes over `line`. A name with a line break in it must not become a line of the scenario. */
static void add_comment(struct text *text, char *line)
{
    for (char *c = line; *c; c++)
        if (iscntrl((unsigned char)*c)) *c = '?';
    text_add(text, "# %s\n", line);
    free(line);
}

struct reproducer reproducer_make(const struct explorer *explorer, const struct shrunk *shrunk,
                                  const char *path)
{
    const struct scenario *scenario = explorer->dimensions.scenario;
    char *body = write_scenario(explorer, &shrunk->trial);
    struct result *result = run_text(explorer, scenario->document->path, body);
    struct reproducer reproducer = {.message = describe(&shrunk->failure, result)};
    result_destroy(result);

    struct text text = {0};
    add_comment(&text, text_copy(reproducer.message));
    add_comment(&text, text_format("Shrunk from run %" PRIu64
                                   " of `psim explore` on %s, seed %" PRIu64 ".",
                                   shrunk->run + 1, scenario->document->path, scenario->seed));
    text_add(&text, "\n%s", body);
    free(body);
    reproducer.text = text_take(&text);
    /* Again, so that the diagnosis points at the lines of the finished text. */
    reproducer.result = run_text(explorer, path ? path : "the scenario below", reproducer.text);
    return reproducer;
}

void reproducer_free(struct reproducer *reproducer)
{
    free(reproducer->text);
    free(reproducer->message);
    result_destroy(reproducer->result);
}
