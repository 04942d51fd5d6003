/* The reference of the summary, from its table of fields. */
#include "sim/result/result.h"
#include "tools/psim/help/topics.h"

static const char *const COLUMNS[] = {"Field", "Meaning", NULL};

static const struct field *members_of(const struct field *field)
{
    return field->item ? field->item->members : field->members;
}

static void add_field(struct page *page, const struct field *field)
{
    struct text meaning = {0};
    text_add(&meaning, "%s", field->meaning);
    for (size_t i = 0; field->words && field->words[i]; i++)
        text_add(&meaning, "%s`%s`%s", i > 0 ? ", " : " One of ", field->words[i],
                 field->words[i + 1] ? "" : ".");
    PAGE_ROW(page, field->name, meaning.items);
    free(meaning.items);
}

static void add_table(struct page *page, const struct field *members)
{
    page_table(page, COLUMNS);
    for (const struct field *field = members; field->name; field++) add_field(page, field);
}

/* Under one heading for all the fields that share its members. */
static void describe_members(struct page *page, const struct field *first)
{
    struct text title = {0};
    for (const struct field *field = RESULT_FIELDS; field->name; field++) {
        if (members_of(field) != members_of(first)) continue;
        if (field < first) return;
        text_add(&title, "%s%s%s", title.count > 0 ? ", " : "", field->name,
                 field->item ? ".ITEM" : "");
    }
    page_heading(page, 2, title.items);
    add_table(page, members_of(first));
    free(title.items);
}

void describe_summary(struct page *page)
{
    page_prose(
        page,
        "`psim job.ini --json` prints one JSON object, and the record keeps it. Times are seconds. "
        "A field that does not apply, or that the evidence cannot fill, is absent. Fields are "
        "added between versions, and never removed or renamed.\n\n"
        "On the virtual clock, everything outside `host` is the same for one scenario and seed on "
        "any number of ranks. Digests, message counts, random draws and sentences hold within one "
        "version of psim.\n\n"
        "The end of a job takes one latency to reach all nodes, and what they do until then still "
        "counts. So an aborted run can show an update or a fault a little after its `time`.\n\n"
        "`[expect]` names a value by its path. A list compares by its length, and an ITEM of it "
        "goes by its number from 0, by `last`, or by its name, node or invariant:\n"
        "  [expect]\n"
        "  barrier_timeouts = 1\n"
        "  barrier_timeouts.0.step = 40\n"
        "  diagnosis.last.state = crashed\n"
        "  nodes.trainer:2.applied = > 30\n"
        "  faults.dead.fired = 1");
    page_heading(page, 1, "Fields");
    add_table(page, RESULT_FIELDS);
    for (const struct field *field = RESULT_FIELDS; field->name; field++)
        if (members_of(field)) describe_members(page, field);
}
