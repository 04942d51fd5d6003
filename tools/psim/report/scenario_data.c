/* The scenario's text, the lines that are to blame, and its settings, for comparing runs. */
#include "sim/scenario/document.h"
#include "tools/psim/report/report.h"

#include <string.h>

static void add_mark(json_t *marks, uint32_t first, uint32_t last, const char *tone,
                     const char *remark)
{
    json_array_append_new(marks,
                          json_pack("{so so ss so}", "first", json_count(first), "last",
                                    json_count(last), "tone", tone, "remark", json_text(remark)));
}

static void mark_entry(json_t *marks, const struct entry *entry, const char *tone,
                       const char *remark)
{
    if (entry) add_mark(marks, entry->line, entry->line, tone, remark);
}

/* From the heading to the last key that follows it; an override may have put others at the end. */
static void mark_fault(json_t *marks, const struct document *document, const json_t *finding,
                       const char *remark)
{
    char *title = text_format("fault %s", json_text_at(finding, "fault"));
    const struct section *section = document_find_section(document, title);
    free(title);
    if (!section || !json_object_get(finding, "fault")) return;
    uint32_t last = section->line;
    for (size_t i = 0; i < document->entries.count; i++) {
        const struct entry *entry = &document->entries.items[i];
        if (entry->line < section->line) continue;
        if (&document->sections.items[entry->section] != section) break;
        last = entry->line;
    }
    add_mark(marks, section->line, last, "bad", remark);
}

static void mark_limit(json_t *marks, const struct document *document, const json_t *incident)
{
    const char *kind = json_text_at(incident, "kind");
    const bool is_heartbeat = strcmp(json_text_at(incident, "phase"), "heartbeat") == 0;
    const bool is_heter = strcmp(json_text_at(incident, "request"), "heter") == 0;
    const struct entry *limit = NULL;
    if (strcmp(kind, "timeout") == 0)
        limit = document_find(document, is_heartbeat ? "heartbeat" : "barrier", "timeout");
    else if (strcmp(kind, "warning") == 0)
        limit = document_find(document, "barrier", "warn");
    else if (strcmp(json_text_at(incident, "reason"), "deadline") == 0)
        limit = document_find(document, is_heter ? "heter" : "rpc", "deadline");
    mark_entry(marks, limit, "warn", "this ran out");
    if (strcmp(kind, "diverged") == 0)
        mark_entry(marks, document_find(document, "train", "learning_rate"), "warn",
                   "try a lower one");
}

static json_t *mark_lines(const struct document *document, const json_t *summary)
{
    json_t *marks = json_array();
    const json_t *incident = json_object_get(summary, "incident");
    const json_t *chain = json_object_get(summary, "diagnosis");
    mark_fault(marks, document, json_array_get(chain, json_array_size(chain) - 1), "the cause");
    const json_t *others = json_object_get(incident, "other_causes");
    for (size_t i = 0; i < json_array_size(others); i++)
        mark_fault(marks, document, json_object_get(json_array_get(others, i), "cause"),
                   "also a cause");
    mark_limit(marks, document, incident);

    const json_t *expectations = json_object_get(summary, "expectations");
    for (size_t i = 0; i < json_array_size(expectations); i++) {
        const json_t *expectation = json_array_get(expectations, i);
        if (json_is_false(json_object_get(expectation, "held")))
            mark_entry(marks, document_find(document, "expect", json_text_at(expectation, "key")),
                       "bad", "did not hold");
    }
    return marks;
}

static json_t *list_settings(const struct document *document)
{
    json_t *settings = json_object();
    for (size_t i = 0; i < document->entries.count; i++) {
        const struct entry *entry = &document->entries.items[i];
        const struct section *section = &document->sections.items[entry->section];
        json_t *key = json_owned_text(text_format(
            "%s%s%s.%s", section->type, *section->name ? " " : "", section->name, entry->key));
        json_put(settings, json_string_value(key), json_text(entry->value));
        json_decref(key);
    }
    return settings;
}

json_t *report_scenario(const struct record *record)
{
    /* Whatever is wrong with the text, it can still be shown. */
    struct problems ignored = {0};
    struct document *document = document_parse(record->scenario_file, record->scenario, &ignored);
    json_t *scenario =
        json_pack("{so so so so}", "file", json_text(record->scenario_file), "text",
                  json_text(record->scenario), "marks", mark_lines(document, record->summary),
                  "settings", list_settings(document));
    document_destroy(document);
    problems_free(&ignored);
    return scenario;
}
