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
static void mark_fault(json_t *marks, const struct document *document,
                       const struct diagnosis_link *link, const char *remark)
{
    if (!link || !link->fault) return;
    char *title = text_format("fault %s", link->fault);
    const struct section *section = document_find_section(document, title);
    free(title);
    if (!section) return;
    uint32_t last = section->line;
    for (size_t i = 0; i < document->entries.count; i++) {
        const struct entry *entry = &document->entries.items[i];
        if (entry->line < section->line) continue;
        if (&document->sections.items[entry->section] != section) break;
        last = entry->line;
    }
    add_mark(marks, section->line, last, "bad", remark);
}

static void mark_limit(json_t *marks, const struct document *document,
                       const struct incident_report *incident)
{
    const bool is_heartbeat = incident->phase == AT_HEARTBEAT;
    const bool is_heter = incident->request && strcmp(incident->request, "heter") == 0;
    const struct entry *limit = NULL;
    if (incident->kind == INCIDENT_TIMEOUT)
        limit = document_find(document, is_heartbeat ? "heartbeat" : "barrier", "timeout");
    else if (incident->kind == INCIDENT_WARNING)
        limit = document_find(document, "barrier", "warn");
    else if (incident->reason == REASON_DEADLINE)
        limit = document_find(document, is_heter ? "heter" : "rpc", "deadline");
    mark_entry(marks, limit, "warn", "this ran out");
    if (incident->kind == INCIDENT_DIVERGED)
        mark_entry(marks, document_find(document, "train", "learning_rate"), "warn",
                   "try a lower one");
}

static json_t *mark_lines(const struct document *document, const struct result *result)
{
    json_t *marks = json_array();
    if (!result) return marks;
    const struct incident_report *incident = result->incident;
    mark_fault(marks, document, result_root_cause(result), "the cause");
    for (size_t i = 0; incident && i < incident->other_causes.count; i++)
        mark_fault(marks, document, &incident->other_causes.items[i].cause, "also a cause");
    if (incident) mark_limit(marks, document, incident);

    for (size_t i = 0; i < result->expectations.count; i++) {
        const struct expectation *expectation = &result->expectations.items[i];
        if (!expectation->held && expectation->key)
            mark_entry(marks, document_find(document, "expect", expectation->key), "bad",
                       "did not hold");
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
                  json_text(record->scenario), "marks", mark_lines(document, record->result),
                  "settings", list_settings(document));
    document_destroy(document);
    problems_free(&ignored);
    return scenario;
}
