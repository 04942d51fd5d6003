#include "tools/psim/help/topics.h"

#include <string.h>

static void describe_syntax(struct page *page)
{
    page_prose(
        page,
        "A scenario is an INI file that describes a training job, what goes wrong in it, and what "
        "should come of that. Every key has a default, so an empty file is a scenario too. "
        "`psim init` writes one to start from.\n"
        "  [barrier]\n"
        "  timeout = 2s        # A comment starts with # or ;\n"
        "  [fault dead]\n"
        "  kind = crash\n"
        "  node = trainer:2\n"
        "  at = step 40\n"
        "  [expect]\n"
        "  outcome = aborted\n"
        "Names, keywords and units ignore case, except that `Gb` is bits and `GB` bytes. "
        "`key: value` and indentation are fine. Paths are relative to the scenario file. An "
        "unknown or repeated key is an error, and a key that can have no effect gets a warning.\n\n"
        "The command line overrides the file:\n"
        "  psim job.ini --set barrier.timeout=5s --set 'fault dead.at=step 9'");
}

static void add_messages_row(struct page *page)
{
    struct text text = {0};
    text_add(&text, "`all`, or a list of ");
    for (unsigned kind = 0; kind < PS_PROTOCOL.kinds; kind++) {
        const char *name = PS_PROTOCOL.messages[kind].name;
        const bool is_listed = protocol_types_named(&PS_PROTOCOL, name) &
                               ((UINT64_C(1) << message_type_of(kind, false)) - 1);
        if (!is_listed) text_add(&text, "%s`%s`", kind > 0 ? ", " : "", name);
    }
    text_add(&text, ". The answer to `push` is `push.reply`, and so on. A script has the names of "
                    "its calls, such as `all_reduce`.");
    PAGE_ROW(page, "messages", text.items);
    free(text.items);
}

void describe_values(struct page *page)
{
    static const char *const values[] = {"Value", "Spelling", NULL};
    static const char *const distributions[] = {"Distribution", "Draws", NULL};
    page_heading(page, 1, "Values");
    page_table(page, values);
    PAGE_ROW(page, "count", "A whole number: `10000`, `10_000`, `1e4`.");
    PAGE_ROW(page, "duration",
             "A number with a unit, which is `ns`, `us`, `ms`, `s`, `min`, `h` or `d`: `250us`, "
             "`1.5 s`. `0` needs no unit.");
    PAGE_ROW(page, "size", "`400MB`, `1GiB`, `8Gbit`. `k`, `M`, `G` and `T` are powers of 1000.");
    PAGE_ROW(page, "rate", "`10Gbit/s`, `1.25GB/s`, `unlimited`.");
    PAGE_ROW(page, "nodes",
             "`trainer:2`, `trainer:0-3`, `trainer:*`, `server:0, heter:1`, `rack:3`, or `*` for "
             "all. Nodes "
             "count from 0.");
    add_messages_row(page);
    PAGE_ROW(page, "moment",
             "A duration since the start; `step 40`, as the node begins it; "
             "`step 40 before send_barrier` or `step 40 after push`. Steps count from 1. A "
             "server's step is its number of updates plus 1. `before push 3` or `after push 3` is "
             "at the third that the node sends or receives, resends and earlier lives included.");
    PAGE_ROW(page, "distribution",
             "A duration, one of the forms below, or their sum: `100us + exponential(20us)`.");
    page_table(page, distributions);
    PAGE_ROW(page, "uniform(lo, hi)", "Evenly between two durations.");
    PAGE_ROW(page, "normal(mean, sd)", "A bell curve, cut at 0.");
    PAGE_ROW(page, "exponential(mean)", "Waits with no memory.");
    PAGE_ROW(page, "lognormal(median, sigma)",
             "A right tail. `sigma` is the deviation of the logarithm, and has no unit.");
    PAGE_ROW(page, "pareto(min, shape)", "A heavy tail: the lower `shape`, the heavier.");
    PAGE_ROW(page, "trace(FILE, COLUMN)",
             "A CSV column in file order, over and over. The unit is the column's suffix, as in "
             "`compute_ms`, or a third argument. If the file has a `worker` column with W "
             "workers, node i replays the rows of worker i mod W, so a slow machine stays slow.");
}

static void describe_faults(struct page *page)
{
    static const char *const columns[] = {"Kind", "Effect", NULL};

    page_table(page, columns);
    for (size_t kind = 0; kind < FAULT_KINDS; kind++)
        PAGE_ROW(page, FAULT_NAMES[kind], FAULT_TRAITS[kind].meaning);
    page_prose(page,
               "Those that act on messages take `messages`, `peer` and `direction`. "
               "Without `every`, a step's moment comes once per node, and not again after a "
               "restart or a rollback. If a run completes and a fault with neither `probability` "
               "nor `every` has never fired, the run fails: it did not test what it says.");
}

static void describe_expectations(struct page *page)
{
    static const char *const columns[] = {"Example", "Holds if", NULL};
    page_prose(page, "A key is the path of any number or word in the summary that `--json` prints. "
                     "Unless the scenario says otherwise, `outcome = completed` and "
                     "`violations = 0` are expected.");
    page_table(page, columns);
    PAGE_ROW(page, "outcome = aborted",
             "The run ends so. It can be `completed`, `aborted` by a timeout or deadline, `hung`, "
             "`diverged`, or `stopped` by `time_limit` or a signal.");
    PAGE_ROW(page, "loss = < 0.45",
             "The number is within the bound. There are `<`, `<=`, `>`, `>=` and `!=`.");
    PAGE_ROW(page, "step_time.mean = 10ms..12ms", "It is in the range, ends included.");
    PAGE_ROW(page, "barrier_timeouts = 1", "The list has that many items.");
    PAGE_ROW(page, "diagnosis.last.state = crashed",
             "The item says so. An ITEM of a list is a place counted from 0, `last`, a fault's "
             "name or a node.");
    PAGE_ROW(page, "missing = trainer:2",
             "The first timeout, or the hang, waited for exactly these nodes.");
    PAGE_ROW(page, "same_parameters_as = fault_free",
             "A second run, without the faults, ends with the same parameters, bit for bit.");
    page_prose(page, "`psim help summary` lists the paths.");
}

static void add_key(struct page *page, const struct key *key)
{
    char *type = key_describe_type(key);
    const int length = (int)strlen(key->fallback);
    char *fallback = key->fallback[0] == '(' ? text_format("%.*s", length - 2, key->fallback + 1)
                                             : text_format("`%s`", key->fallback);
    PAGE_ROW(page, key->name, type, fallback, key->meaning);
    free(fallback);
    free(type);
}

void describe_section(struct page *page, const struct section_kind *section)
{
    static const char *const columns[] = {"Key", "Value", "Default", "Meaning", NULL};
    char *title = section->name ? text_format("[%s %s]", section->type, section->name)
                                : text_format("[%s]", section->type);
    page_heading(page, 2, title);
    free(title);
    page_prose(page, section->meaning);
    size_t count = 0;
    for (const struct key *key = KEYS; key->name; key++) {
        if (strcmp(key->section, section->type) != 0) continue;
        if (count++ == 0) page_table(page, columns);
        add_key(page, key);
    }
    if (strcmp(section->type, "fault") == 0) describe_faults(page);
    if (strcmp(section->type, "expect") == 0) describe_expectations(page);
}

void describe_scenario_files(struct page *page)
{
    describe_syntax(page);
    describe_values(page);
    page_heading(page, 1, "Sections");
    for (const struct section_kind *section = SECTION_KINDS; section->type; section++)
        describe_section(page, section);
}
