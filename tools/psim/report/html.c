#include "src/base/fatal.h"
#include "tools/psim/cli/embedded.h"
#include "tools/psim/report/report.h"

#include <string.h>
#include <zlib.h>

static void add_escaped(struct text *page, const char *text)
{
    for (; *text; text++) text_add(page, strchr("<>&", *text) ? "&#%d;" : "%c", *text);
}

static void add_base64(struct text *page, const unsigned char *bytes, size_t count)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    enum { BYTES_PER_LINE = 90 };
    for (size_t i = 0; i < count; i += 3) {
        const size_t taken = MIN(count - i, 3);
        uint32_t bits = 0;
        char group[] = "====";
        for (size_t b = 0; b < taken; b++) bits |= (uint32_t)bytes[i + b] << (16 - 8 * b);
        for (size_t d = 0; d <= taken; d++) group[d] = digits[bits >> (18 - 6 * d) & 63];
        text_add(page, "%s%s", i % BYTES_PER_LINE == 0 ? "\n" : "", group);
    }
}

/* Compressed, the page is small enough to attach; in base64, nothing in it can pass for markup. */
static void add_data(struct text *page, const json_t *report)
{
    char *json = json_dumps(report, JSON_COMPACT | JSON_REAL_PRECISION(15));
    if (!json) fatal_environment("out of memory");
    uLongf size = compressBound(strlen(json));
    unsigned char *packed = NEW_UNSET(unsigned char, size);
    if (compress(packed, &size, (const Bytef *)json, strlen(json)) != Z_OK)
        fatal_environment("out of memory");
    add_base64(page, packed, size);
    free(packed);
    free(json);
}

/* What a viewer that runs no scripts shows, and grep finds. */
static void add_plain_words(struct text *page, const json_t *run)
{
    static const char *const parts[] = {"diagnosis", "results", "checks"};
    struct text words = {0};
    text_add(&words, "%s: %s\n", json_text_at(run, "name"), json_text_at(run, "words.headline"));
    for (size_t p = 0; p < COUNT_OF(parts); p++) {
        const json_t *lines = json_object_get(json_object_get(run, "words"), parts[p]);
        for (size_t i = 0; i < json_array_size(lines); i++)
            text_add(&words, "  %-10s %s\n", json_text_at(json_array_get(lines, i), "0"),
                     json_text_at(json_array_get(lines, i), "1"));
    }
    text_add(page, "<pre>");
    add_escaped(page, words.items);
    text_add(page, "</pre>\n");
    free(words.items);
}

char *report_html(const json_t *report)
{
    struct text page = {0};
    text_add(&page, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                    "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>");
    add_escaped(&page, json_text_at(report, "title"));
    text_add(&page, " - psim</title>\n<style>\n%s</style>\n<main>\n", REPORT_STYLE);
    const json_t *runs = json_object_get(report, "runs");
    for (size_t i = 0; i < json_array_size(runs); i++)
        add_plain_words(&page, json_array_get(runs, i));
    text_add(&page, "<p>The charts need a browser that runs this page's script.</p>\n</main>\n"
                    "<div id=\"tip\" hidden></div>\n<script id=\"data\" type=\"text/plain\">");
    add_data(&page, report);
    text_add(&page, "\n</script>\n<script>\n%s</script>\n</html>\n", REPORT_SCRIPT);
    return text_take(&page);
}
