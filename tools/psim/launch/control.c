#include "tools/psim/launch/control.h"

#include "sim/fields/json.h"
#include "src/base/fatal.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/listener.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/un.h>
#include <unistd.h>

enum { LINE_BYTES_MAX = 1 << 20 };

/* For another pod's note of a listener. Notes come many times a second. */
static const int64_t NEWS_LIMIT_NS = SECOND;

struct control_client {
    LIST_ENTRY(control_client) entry;
    struct control *control;
    int fd;
    pid_t pid;
    uint32_t node;
    struct event *readable;
    struct evbuffer *input;

    /* Of a connection that it has asked about. */
    struct socket_address dialled;
    int64_t asked_ns; /* NEVER unless it waits for news of the callee. */
    uint32_t callee;
    struct event *dialling;

    bool awaits_step;
};

struct control {
    struct control_setup setup;
    struct launch *launch;
    struct evconnlistener *listener;
    LIST_HEAD(, control_client) clients;
};

/* Takes over `text`. */
static void answer(const struct control_client *client, char *text)
{
    send(client->fd, text, strlen(text), MSG_NOSIGNAL);
    free(text);
}

static void finish_dialling(struct control_client *client, int fd, int error)
{
    struct relay *relay = client->control->setup.relay;
    char ticket[TICKET_LETTERS + 1];
    if (error != 0) {
        close(fd);
        answer(client, text_format("%d", -error));
        return;
    }
    relay_expect(relay, client->node, client->callee, fd, ticket);
    answer(client, text_format("%u %s", relay_port(relay), ticket));
}

static void on_dialled(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct control_client *client = context;
    int error = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    event_free(client->dialling);
    client->dialling = NULL;
    finish_dialling(client, fd, error);
}

/* The callee is dialled first, so that the caller is refused for as long as it would have been. */
static void route(struct control_client *client, int64_t now_ns)
{
    const struct control *control = client->control;
    client->callee = callees_find(control->setup.callees, &client->dialled);
    if (client->callee == NO_NODE && now_ns - client->asked_ns < NEWS_LIMIT_NS &&
        callees_may_learn(control->setup.callees, &client->dialled))
        return;
    client->asked_ns = NEVER;
    if (client->callee == NO_NODE || client->callee == client->node) {
        answer(client, text_copy("0"));
        return;
    }
    struct sockaddr_storage address;
    const socklen_t size = socket_address_export(&client->dialled, &address);
    const int fd = socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        journal_tell(&control->launch->journal, now_ns, "warning: a connection is not watched: %s",
                     strerror(errno));
        answer(client, text_copy("0"));
    } else if (connect(fd, (struct sockaddr *)&address, size) != 0 && errno != EINPROGRESS) {
        finish_dialling(client, fd, errno);
    } else {
        client->dialling = event_new(control->launch->loop->base, fd, EV_WRITE, on_dialled, client);
        event_add(client->dialling, NULL);
    }
}

static void take_socket_news(struct control_client *client, const json_t *line, bool is_listening,
                             int64_t now_ns)
{
    const struct control_setup *setup = &client->control->setup;
    setup->callers[client->node] = client->pid;
    const bool is_sound =
        !client->dialling &&
        socket_address_parse(json_text_at(line, "host"),
                             json_integer_value(json_object_get(line, "port")), &client->dialled);
    /* The probe tells more than the relay could, which would only cost the job time. */
    const bool is_spared = setup->probes[client->node].pid != 0 &&
                           !injector_needs_relay(client->control->launch->scenario);
    if (is_sound && !is_listening && !is_spared) {
        client->asked_ns = now_ns;
        route(client, now_ns);
        return;
    }
    if (is_sound && is_listening)
        callees_add(setup->callees,
                    (struct callee){client->node, client->dialled, client->pid,
                                    (int)json_integer_value(json_object_get(line, "fd"))});
    answer(client, text_copy("0"));
}

static void take_line(struct control_client *client, const json_t *line)
{
    const struct control *control = client->control;
    const int64_t now_ns = launch_now_ns(control->launch);
    const json_t *node = json_object_get(line, "node");
    const char *verb = json_text_at(line, "is");
    if (!json_is_integer(node) ||
        (uint64_t)json_integer_value(node) >= control->launch->roster.members.count ||
        !control->setup.injector->children[json_integer_value(node)]) {
        answer(client, text_copy("0"));
        return;
    }
    client->node = (uint32_t)json_integer_value(node);
    if (strcmp(verb, "listen") == 0 || strcmp(verb, "connect") == 0) {
        take_socket_news(client, line, verb[0] == 'l', now_ns);
        return;
    }
    struct probe_reader *probe = &control->setup.probes[client->node];
    if (probe->pid != client->pid) probe_reader_reset(probe);
    probe->pid = client->pid;
    probe_reader_take(probe, line, now_ns);
    client->awaits_step =
        strcmp(verb, "step") == 0 && injector_needs_steps(control->launch->scenario);
}

static void close_client(struct control_client *client)
{
    if (client->dialling) {
        const int fd = event_get_fd(client->dialling);
        event_free(client->dialling);
        close(fd);
    }
    event_free(client->readable);
    evbuffer_free(client->input);
    close(client->fd);
    LIST_REMOVE(client, entry);
    free(client);
}

static void on_input(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct control_client *client = context;
    int count = 0;
    while ((count = evbuffer_read(client->input, fd, -1)) > 0 &&
           evbuffer_get_length(client->input) <= LINE_BYTES_MAX)
        for (char *text; (text = evbuffer_readln(client->input, NULL, EVBUFFER_EOL_LF));) {
            json_t *line = json_loads(text, 0, NULL);
            if (line) take_line(client, line);
            json_decref(line);
            free(text);
        }
    if (count >= 0 || (errno != EAGAIN && errno != EINTR)) close_client(client);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *address,
                      int size, void *context)
{
    (void)address, (void)size;
    struct control *control = context;
    struct ucred peer = {0};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct control_client *client = NEW(struct control_client);
    *client = (struct control_client){
        .control = control, .fd = fd, .pid = peer.pid, .input = evbuffer_new(), .asked_ns = NEVER};
    client->readable =
        event_new(evconnlistener_get_base(listener), fd, EV_READ | EV_PERSIST, on_input, client);
    if (!client->input || !client->readable) fatal_environment("out of memory");
    event_add(client->readable, NULL);
    LIST_INSERT_HEAD(&control->clients, client, entry);
}

struct control *control_open(const char *path, struct control_setup setup)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    struct control *control = NEW(struct control);
    *control = (struct control){setup, setup.injector->launch};
    control->listener =
        loop_listen(control->launch->loop, &address, sizeof address, on_accept, control);
    if (control->listener) return control;
    free(control);
    return NULL;
}

#define FOR_EACH_CLIENT(control)                                                        \
    for (struct control_client *client = LIST_FIRST(&(control)->clients), *next = NULL; \
         client && (next = LIST_NEXT(client, entry), true); client = next)

void control_close(struct control *control)
{
    if (!control) return;
    FOR_EACH_CLIENT(control) close_client(client);
    evconnlistener_free(control->listener);
    free(control);
}

int64_t control_advance(struct control *control, int64_t now_ns)
{
    int64_t next_ns = NEVER;
    FOR_EACH_CLIENT(control)
    {
        if (client->asked_ns != NEVER) route(client, now_ns);
        next_ns = MIN(next_ns, time_add(client->asked_ns, NEWS_LIMIT_NS));
        const struct child *child = control->setup.injector->children[client->node];
        if (!client->awaits_step || (child->state != CHILD_RUNNING && !child->is_dismissed))
            continue;
        client->awaits_step = false;
        answer(client, text_copy("0"));
    }
    return next_ns;
}

void control_drain(struct control *control)
{
    FOR_EACH_CLIENT(control) on_input(client->fd, EV_READ, client);
}
