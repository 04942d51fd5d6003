#include "sim/program/plugin_process.h"

#include "sim/program/rank_watch.h"
#include "src/base/fatal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_READ_BYTES = 4096 };

struct reply_header {
    uint64_t size;
    uint64_t has_raised; /* Then the reply is the exception, as JSON. */
};

void plugin_process_start(struct plugin_process *self, json_t *setup)
{
    ASSERT(!self->process.pid);
    json_put(setup, self->kind, json_count(self->index));
    int requests[2];
    int replies[2];
    if (pipe2(requests, O_CLOEXEC) != 0 || pipe2(replies, O_CLOEXEC) != 0)
        fatal_environment(text_format("cannot start a plugin's process: %s", strerror(errno)));
    const int passed[] = {STDERR_FILENO, requests[0], replies[1]};
    self->process = (struct rank_process){
        fork_server_spawn(self->server, setup, passed, COUNT_OF(passed)), replies[0]};
    self->requests = requests[1];
    close(requests[0]);
    close(replies[1]);
}

void plugin_process_send(const struct plugin_process *self, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = write(self->requests, (const char *)bytes + done, size - done);
        if (count < 0 && errno != EINTR) return;
        done += (size_t)MAX(count, 0);
    }
}

int plugin_process_end(struct plugin_process *self)
{
    if (!self->process.pid) return 0;
    const int status = fork_server_end(self->server, &self->process, true);
    close(self->requests);
    free(self->received.items);
    self->received = (__typeof__(self->received)){0};
    return status;
}

void plugin_fault_free(struct plugin_fault *fault)
{
    free(fault->what);
    free(fault->traceback);
    free(fault->place);
}

static struct plugin_fault describe_stuck(const struct plugin_process *self, enum rank_state state)
{
    struct text what = {0};
    struct text traceback = {0};
    text_add(&what, "has not returned after %s %s", label_duration(self->patience_ns).text,
             state == RANK_SPINNING ? "of CPU time: it loops" : "without using the CPU: it blocks");
    json_t *stack = fork_server_stack(self->server, self->process);
    for (size_t i = json_array_size(stack); i-- > 0;) {
        const char *file = "";
        const char *function = "";
        int line = 0;
        json_unpack(json_array_get(stack, i), "[sis]", &file, &line, &function);
        text_add(&traceback, "  File \"%s\", line %d, in %s\n", file, line, function);
        if (i == 0) text_add(&what, ", in %s at %s:%d", function, file, line);
    }
    json_decref(stack);
    return (struct plugin_fault){true, text_take(&what), text_take(&traceback)};
}

static struct plugin_fault describe_exception(const struct plugin_process *self)
{
    json_t *exception = json_loadb(self->reply, self->reply_size, 0, NULL);
    const char *place = frame_text(exception, "place");
    const struct plugin_fault fault = {.what = text_format("raised %s%s%s",
                                                           frame_text(exception, "error"),
                                                           *place ? ", at " : "", place),
                                       .traceback = text_copy(frame_text(exception, "traceback")),
                                       .place = text_copy(place)};
    json_decref(exception);
    return fault;
}

static struct plugin_fault describe_death(struct plugin_process *self)
{
    char *how = exit_status_describe(plugin_process_end(self));
    const struct plugin_fault fault = {.what = text_format("ended its process, by %s", how),
                                       .traceback = text_copy("")};
    free(how);
    return fault;
}

static const struct reply_header *header_of(const struct plugin_process *self)
{
    return (const void *)self->received.items;
}

/* RANK_SPEAKS also if it has died, and then `reply` is NULL. */
static enum rank_state receive(struct plugin_process *self)
{
    self->reply = NULL;
    const enum rank_state state =
        rank_watch(self->process, &(struct watch_limits){self->patience_ns, self->patience_ns});
    if (state != RANK_SPEAKS) return state;
    for (size_t done = 0, wanted = sizeof(struct reply_header); done < wanted;) {
        VECTOR_RESERVE(self->received, MAX(wanted, FIRST_READ_BYTES));
        const ssize_t count =
            read(self->process.socket, self->received.items + done, self->received.capacity - done);
        if (count == 0 || (count < 0 && errno != EINTR)) return RANK_SPEAKS;
        done += (size_t)MAX(count, 0);
        if (done >= sizeof(struct reply_header))
            wanted = sizeof(struct reply_header) + header_of(self)->size;
    }
    self->reply = (const char *)(header_of(self) + 1);
    self->reply_size = header_of(self)->size;
    return RANK_SPEAKS;
}

bool plugin_process_await(struct plugin_process *self, struct plugin_fault *fault)
{
    const enum rank_state state = receive(self);
    if (self->reply && !header_of(self)->has_raised) return true;
    *fault = state != RANK_SPEAKS ? describe_stuck(self, state)
             : self->reply        ? describe_exception(self)
                                  : describe_death(self);
    plugin_process_end(self);
    return false;
}

char *plugin_fault_report(const struct plugin_process *self, const struct plugin_fault *fault,
                          const struct scenario *scenario)
{
    struct text report = {0};
    text_add(&report,
             "the %s '%s' %s\n%s# psim was running this scenario, from %s, with seed %" PRIu64 ":",
             self->kind, self->name, fault->what, fault->traceback, scenario->document->path,
             scenario->seed);
    for (size_t i = 0; i < scenario->document->lines.count; i++)
        text_add(&report, "\n%s", scenario->document->lines.items[i]);
    return text_take(&report);
}

void plugin_fault_exit(const struct plugin_process *self, const struct plugin_fault *fault,
                       const struct scenario *scenario)
{
    fflush(stdout);
    fatal_environment(plugin_fault_report(self, fault, scenario));
}
