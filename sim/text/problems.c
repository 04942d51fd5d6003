#include "sim/text/problems.h"

#include "sim/text/encoding.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* A file that is not what it should be can have an error on each of a million lines. */
enum { KEPT_MAX = 100 };

static bool comes_after(const struct problem *problem, struct place place)
{
    return problem->file && place.file && strcmp(problem->file, place.file) == 0 &&
           problem->line > place.line;
}

PRINTF_LIKE(4, 0)
static void add(struct problems *problems, enum exit_status status, struct place place,
                const char *format, va_list arguments)
{
    problems->error_count += status != EXIT_PASSED;
    problems->status = MAX(problems->status, status);
    if (status == EXIT_PASSED ? problems->list.count >= KEPT_MAX : problems->error_count > KEPT_MAX)
        return;
    struct text message = {0};
    text_add_list(&message, format, arguments);
    VECTOR_PUSH(problems->list, (struct problem){0});
    size_t at = problems->list.count - 1;
    for (; at > 0 && comes_after(&problems->list.items[at - 1], place); at--)
        problems->list.items[at] = problems->list.items[at - 1];
    problems->list.items[at] =
        (struct problem){place.file ? text_copy(place.file) : NULL, place.line,
                         encoding_mend(text_take(&message)), status == EXIT_PASSED};
}

#define DEFINE_REPORTER(name, status)                                                 \
    void name(struct problems *problems, struct place place, const char *format, ...) \
    {                                                                                 \
        va_list arguments;                                                            \
        va_start(arguments, format);                                                  \
        add(problems, status, place, format, arguments);                              \
        va_end(arguments);                                                            \
    }

DEFINE_REPORTER(problems_error, EXIT_BAD_INPUT)
DEFINE_REPORTER(problems_warning, EXIT_PASSED)
DEFINE_REPORTER(problems_environment, EXIT_ENVIRONMENT)

enum exit_status exit_status_of_errno(int error)
{
    const bool is_bad_path = error == ENOENT || error == ENOTDIR || error == EISDIR;
    return is_bad_path ? EXIT_BAD_INPUT : EXIT_ENVIRONMENT;
}

void problems_errno(struct problems *problems, struct place place, const char *what)
{
    if (exit_status_of_errno(errno) == EXIT_BAD_INPUT)
        problems_error(problems, place, "%s: %s", what, strerror(errno));
    else
        problems_environment(problems, place, "%s: %s", what, strerror(errno));
}

char *problems_format(const struct problems *problems)
{
    struct text text = {0};
    for (size_t i = 0; i < problems->list.count; i++) {
        const struct problem *problem = &problems->list.items[i];
        text_add(&text, "%s", problem->file ? problem->file : "psim");
        if (problem->line > 0) text_add(&text, ":%" PRIu64, problem->line);
        text_add(&text, ": %s%s\n", problem->is_warning ? "warning: " : "", problem->message);
    }
    if (problems->error_count > KEPT_MAX)
        text_add(&text, "psim: and %zu more errors\n", problems->error_count - KEPT_MAX);
    return text_take(&text);
}

void problems_move(struct problems *to, struct problems *from)
{
    for (size_t i = 0; i < from->list.count; i++) VECTOR_PUSH(to->list, from->list.items[i]);
    to->error_count += from->error_count;
    to->status = MAX(to->status, from->status);
    free(from->list.items);
    *from = (struct problems){0};
}

void problems_free(struct problems *problems)
{
    for (size_t i = 0; i < problems->list.count; i++) {
        free(problems->list.items[i].file);
        free(problems->list.items[i].message);
    }
    free(problems->list.items);
    *problems = (struct problems){0};
}
