/* The files behind the diagnosis of a real job. */
#include "sim/result/explain.h"

#include <inttypes.h>

static void add_files(struct text *text, int64_t count, const char *noun, const char **separator)
{
    if (count <= 0) return;
    text_add(text, "%s%s %s%s", *separator, label_count((uint64_t)count).text, noun,
             plural((uint64_t)count));
    *separator = ", ";
}

void explain_files(struct text *text, const struct result *result)
{
    const struct evidence_report *evidence = result->evidence;
    if (!evidence) return;
    const char *separator = "";
    text_add(text, "evidence   ");
    add_files(text, evidence->dumps, "dump", &separator);
    add_files(text, evidence->logs, "log", &separator);
    add_files(text, evidence->traces, "trace", &separator);
    text_add(text, " of %s rank%s", label_count(result->cluster.trainers).text,
             plural(result->cluster.trainers));
    if (evidence->without_dump) text_add(text, "; no dump of %s", evidence->without_dump);
    separator = "; passed over ";
    add_files(text, evidence->passed_over, "other file", &separator);
    text_add(text, "\n");
    for (size_t i = 0; i < evidence->unusable.count; i++)
        text_add(text, "unusable   %s: %s\n", evidence->unusable.items[i].file,
                 evidence->unusable.items[i].why);
    if (evidence->unusable_count > (int64_t)evidence->unusable.count)
        text_add(text, "unusable   and %" PRId64 " more\n",
                 evidence->unusable_count - (int64_t)evidence->unusable.count);
}

void explain_quotes(struct text *text, const struct result *result)
{
    const struct evidence_report *evidence = result->evidence;
    for (size_t i = 0; evidence && i < evidence->quotes.count; i++) {
        const struct quote *quote = &evidence->quotes.items[i];
        text_add(text, result->incident ? "  quote    %s" : "quote      %s", quote->file);
        if (quote->line != NO_COUNT) text_add(text, ":%" PRId64, quote->line);
        if (quote->entry != NO_COUNT) text_add(text, ", entry %" PRId64, quote->entry);
        text_add(text, ": %s\n", quote->text);
    }
    for (size_t i = 0; evidence && i < evidence->advice.count; i++)
        text_add(text, "  advice   %s\n", evidence->advice.items[i]);
}
