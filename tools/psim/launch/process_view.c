#include "tools/psim/launch/process_view.h"

#include "sim/text/printable.h"
#include "src/base/duration.h"
#include "tools/psim/launch/string_list.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* As in psim_probe.py. */
#define STACK_SIGNAL (SIGRTMIN + 9)

enum { FILE_BYTES_MAX = 1 << 20, STAT_SESSION = 3, STAT_USER_TIME = 11, STAT_SYSTEM_TIME = 12 };

const char *const PROCESS_STATE_NAMES[] = {"gone",    "stopped", "running", "sleeping",
                                           "waiting", "blocked", NULL};

/* Takes over `path`. Empty if it cannot be read. */
static char *read_text(char *path)
{
    FILE *file = fopen(path, "re");
    char *text = NEW_UNSET(char, FILE_BYTES_MAX + 1);
    text[file ? fread(text, 1, FILE_BYTES_MAX, file) : 0] = '\0';
    if (file) fclose(file);
    free(path);
    return text;
}

static enum process_state state_of_sleeper(pid_t pid)
{
    static const char *const waits[] = {"futex", "poll", "select", "wait_woken", "sk_", "inet_"};
    char *place = read_text(text_format("/proc/%d/wchan", pid));
    enum process_state state = strstr(place, "nanosleep") ? PROCESS_SLEEPING : PROCESS_BLOCKED;
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        if (strstr(place, waits[i])) state = PROCESS_WAITING;
    free(place);
    return state;
}

struct process_view process_look(pid_t pid)
{
    char *stat = read_text(text_format("/proc/%d/stat", pid));
    const char *after_name = strrchr(stat, ')');
    struct strings fields = strings_split(after_name ? after_name + 2 : NULL, ' ');
    struct process_view view = {PROCESS_GONE};
    if (fields.count > STAT_SYSTEM_TIME && !strchr("ZX", fields.items[0][0])) {
        const char letter = fields.items[0][0];
        view.state = letter == 'R'          ? PROCESS_RUNNING
                     : strchr("Tt", letter) ? PROCESS_STOPPED
                                            : state_of_sleeper(pid);
        view.session = (pid_t)strtol(fields.items[STAT_SESSION], NULL, 10);
        view.cpu_ns = (strtol(fields.items[STAT_USER_TIME], NULL, 10) +
                       strtol(fields.items[STAT_SYSTEM_TIME], NULL, 10)) *
                      (SECOND / sysconf(_SC_CLK_TCK));
    }
    strings_free(&fields);
    free(stat);
    return view;
}

pid_t process_find_python(const char *folder, uint32_t node, pid_t session)
{
    char *pattern = text_format("%s/stack.%u.*", folder, node);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    pid_t oldest = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const pid_t pid = (pid_t)strtol(strrchr(found.gl_pathv[i], '.') + 1, NULL, 10);
        const struct process_view view = process_look(pid);
        if (view.state == PROCESS_GONE) unlink(found.gl_pathv[i]);
        if (view.session == session && (oldest == 0 || pid < oldest)) oldest = pid;
    }
    globfree(&found);
    free(pattern);
    return oldest;
}

static char *stack_path(const char *folder, uint32_t node, pid_t pid)
{
    return text_format("%s/stack.%u.%d", folder, node, pid);
}

/* Without its handler, as after an exec, the signal would kill it. */
bool process_ask_for_stack(const char *folder, uint32_t node, pid_t pid)
{
    char *status = read_text(text_format("/proc/%d/status", pid));
    const char *caught = strstr(status, "\nSigCgt:");
    const bool handles =
        caught && strtoull(caught + strlen("\nSigCgt:"), NULL, 16) >> (STACK_SIGNAL - 1) & 1;
    char *path = stack_path(folder, node, pid);
    const bool is_asked = handles && truncate(path, 0) == 0 && kill(pid, STACK_SIGNAL) == 0;
    free(path);
    free(status);
    return is_asked;
}

static bool is_library(const char *file)
{
    static const char *const marks[] = {"/site-packages/", "/dist-packages/", "/lib/python3",
                                        "/lib64/python3", "<frozen "};
    bool is_one = false;
    for (size_t i = 0; i < COUNT_OF(marks); i++) is_one |= strstr(file, marks[i]) != NULL;
    return is_one;
}

void user_stack_add(struct user_stack *stack, const char *file, long line, const char *function)
{
    char here[PATH_MAX];
    if (strstr(file, "/sitecustomize.py")) return;
    if (getcwd(here, sizeof here) && strncmp(file, here, strlen(here)) == 0 && !is_library(file) &&
        file[strlen(here)] == '/')
        file += strlen(here) + 1;
    char *raw = text_format("%s:%ld in %s", file, line, function);
    char *frame = printable_copy(raw);
    text_add(&stack->all, "%s%s", stack->all.count > 0 ? "\n" : "", frame);
    if (!is_library(file)) {
        text_add(&stack->own, "%s%s", stack->own.count > 0 ? "\n" : "", frame);
        free(stack->source);
        raw[strlen(raw) - strlen(function) - strlen(" in ")] = '\0';
        stack->source = printable_copy(raw);
    }
    free(frame);
    free(raw);
}

const char *user_stack_text(const struct user_stack *stack)
{
    return stack->own.items ? stack->own.items : stack->all.items;
}

void user_stack_free(struct user_stack *stack)
{
    free(stack->own.items);
    free(stack->all.items);
    free(stack->source);
    *stack = (struct user_stack){0};
}

/* faulthandler writes `File "NAME", line N in FUNCTION`, with the innermost frame first and the
 * main thread last. It escapes what is not ASCII, which stays so. */
struct user_stack process_read_stack(const char *folder, uint32_t node, pid_t pid)
{
    static const char start[] = "File \"", middle[] = "\", line ";
    char *dump = read_text(stack_path(folder, node, pid));
    struct strings lines = strings_split(dump, '\n');
    struct user_stack stack = {0};
    for (size_t i = lines.count; i-- > 0 && !strstr(lines.items[i], "hread 0x");) {
        char *file_end = strstr(lines.items[i], middle);
        char *function = file_end ? strstr(file_end, " in ") : NULL;
        if (!function || strncmp(lines.items[i], start, strlen(start)) != 0) continue;
        *file_end = '\0';
        user_stack_add(&stack, lines.items[i] + strlen(start),
                       strtol(file_end + strlen(middle), NULL, 10), function + strlen(" in "));
    }
    strings_free(&lines);
    free(dump);
    return stack;
}
