/* process_view.h: what can be seen of a real process from outside: its state, and a Python
 * process's stack. */
#pragma once

#include "sim/text/text.h"

#include <sys/types.h>

enum process_state {
    PROCESS_GONE,
    PROCESS_STOPPED,
    PROCESS_RUNNING,
    PROCESS_SLEEPING, /* For a set time. */
    PROCESS_WAITING,  /* For a socket or another thread, as a wait for the network does. */
    PROCESS_BLOCKED,  /* For anything else. */
};

/* Followed by NULL. */
extern const char *const PROCESS_STATE_NAMES[];

struct process_view {
    enum process_state state; /* Of its main thread. */
    pid_t session;
    int64_t cpu_ns; /* Of all its threads. */
};

struct process_view process_look(pid_t pid);

/* The oldest process of the session that offers its stack in `folder` as `node`, or 0. */
pid_t process_find_python(const char *folder, uint32_t node, pid_t session);

/* False if it offers none. */
bool process_ask_for_stack(const char *folder, uint32_t node, pid_t pid);

/* The frames of a stack that are the user's own, or all of them if none is. */
struct user_stack {
    struct text own; /* Lines of "FILE:LINE in FUNCTION", the innermost last. */
    struct text all;
    char *source; /* "FILE:LINE" of the innermost that is the user's; NULL if none is. */
};

/* From the outermost frame to the innermost. */
void user_stack_add(struct user_stack *stack, const char *file, long line, const char *function);
/* NULL if it is empty. */
const char *user_stack_text(const struct user_stack *stack);
void user_stack_free(struct user_stack *stack);

/* The main thread's, as far as the process has written it since it was asked. */
struct user_stack process_read_stack(const char *folder, uint32_t node, pid_t pid);
