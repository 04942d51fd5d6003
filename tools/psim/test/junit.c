#include "tools/psim/test/junit.h"

#include "sim/text/path.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char UNFINISHED[] =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
    "<testsuites tests=\"1\" failures=\"0\" errors=\"1\">\n"
    "  <testsuite name=\"psim\" tests=\"1\" failures=\"0\" errors=\"1\">\n"
    "    <testcase classname=\"psim\" name=\"psim test\">\n"
    "      <error message=\"psim ended before its tests did; see its standard error\"/>\n"
    "    </testcase>\n  </testsuite>\n</testsuites>\n";

/* Empties the file, unless it is a pipe or a device. */
static bool start_over(FILE *file)
{
    return ftruncate(fileno(file), 0) == 0 && fseek(file, 0, SEEK_SET) == 0;
}

FILE *junit_open(const char *path, struct problems *problems)
{
    const struct place place = {path, 0};
    if (path_holds_other(path, NULL, "<testsuite")) {
        problems_error(problems, place,
                       "is not a JUnit report, so it is not overwritten; choose another path");
        return NULL;
    }
    FILE *file = fopen(path, "w");
    if (!file) problems_error(problems, place, "cannot be written: %s", strerror(errno));
    if (file && start_over(file)) {
        fputs(UNFINISHED, file);
        fflush(file);
    }
    return file;
}

/* `text` is UTF-8. XML has no way to write most control characters, U+FFFE or U+FFFF. */
static void put_escaped(FILE *file, const char *text, bool is_attribute)
{
    for (const char *c = text; *c; c++) {
        const bool is_space = strchr("\t\n\r", *c) != NULL;
        const bool is_noncharacter =
            strncmp(c, "\xEF\xBF\xBE", 3) == 0 || strncmp(c, "\xEF\xBF\xBF", 3) == 0;
        if (strchr("<>&\"\r", *c) || (is_space && is_attribute))
            fprintf(file, "&#%d;", *c);
        else if (is_noncharacter || ((unsigned char)*c < ' ' && !is_space))
            fputc('?', file);
        else
            fputc(*c, file);
        if (is_noncharacter) c += 2;
    }
}

static void put_attribute(FILE *file, const char *name, const char *value)
{
    fprintf(file, " %s=\"", name);
    put_escaped(file, value, true);
    fputc('"', file);
}

static void put_case(FILE *file, const json_t *result)
{
    const char *status = json_text_at(result, "status");
    fputs("    <testcase classname=\"psim\"", file);
    put_attribute(file, "name", json_text_at(result, "scenario"));
    put_attribute(file, "file", json_text_at(result, "scenario"));
    fprintf(file, " time=\"%.3f\">\n", json_number_at(result, "seconds"));
    if (strcmp(status, "passed") != 0) {
        const char *element = strcmp(status, "failed") == 0 ? "failure" : "error";
        fprintf(file, "      <%s", element);
        put_attribute(file, "message", json_text_at(result, "reason"));
        fputc('>', file);
        put_escaped(file, json_text_at(result, "details"), false);
        fprintf(file, "</%s>\n", element);
    }
    if (*json_text_at(result, "warnings")) {
        fputs("      <system-err>", file);
        put_escaped(file, json_text_at(result, "warnings"), false);
        fputs("</system-err>\n", file);
    }
    fputs("    </testcase>\n", file);
}

bool junit_write(FILE *file, const json_t *report)
{
    const json_t *results = json_object_get(report, "scenarios");
    size_t failures = 0;
    double seconds = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        failures += strcmp(json_text_at(json_array_get(results, i), "status"), "failed") == 0;
        seconds += json_number_at(json_array_get(results, i), "seconds");
    }
    char *totals = text_format("tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"%.3f\"",
                               json_array_size(results), failures,
                               (size_t)json_number_at(report, "failed") - failures, seconds);
    start_over(file);
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", file);
    fprintf(file, "<testsuites %s>\n  <testsuite name=\"psim\" %s>\n", totals, totals);
    free(totals);
    for (size_t i = 0; i < json_array_size(results); i++)
        put_case(file, json_array_get(results, i));
    fputs("  </testsuite>\n</testsuites>\n", file);
    const bool was_written = !ferror(file);
    return fclose(file) == 0 && was_written;
}
