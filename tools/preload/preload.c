/* The library that a watched launch preloads into its children. It tells the launcher where they
 * listen, and asks it about each TCP connection that they open. One to another process of the job
 * goes through the launcher's relay; any other, and any at all if the launcher does not answer, is
 * made as it would have been. tools/psim/launch/control.h has the protocol. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { LINE_MAX_BYTES = 200 };

static struct sockaddr_un launcher = {.sun_family = AF_UNIX};
static long own_node;

/* The program may change its environment later. */
__attribute__((constructor)) static void read_environment(void)
{
    const char *folder = getenv("PSIM_WATCH");
    const char *node = getenv("PSIM_NODE");
    if (!folder || !node) return;
    snprintf(launcher.sun_path, sizeof launcher.sun_path, "%s/control", folder);
    own_node = strtol(node, NULL, 10);
}

static int real_connect(int fd, const void *address, socklen_t size)
{
    int (*next)(int, const void *, socklen_t) =
        __extension__(int (*)(int, const void *, socklen_t)) dlsym(RTLD_NEXT, "connect");
    return next(fd, address, size);
}

static bool is_watched(int fd)
{
    int protocol = 0;
    return launcher.sun_path[0] &&
           getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol}) == 0 &&
           protocol == IPPROTO_TCP;
}

/* `answer` stays empty if there is none. */
static void ask(const char *verb, int fd, const struct sockaddr_storage *address, char *answer)
{
    struct sockaddr_in four;
    struct sockaddr_in6 six;
    memcpy(&four, address, sizeof four);
    memcpy(&six, address, sizeof six);
    char host[INET6_ADDRSTRLEN] = "";
    if (address->ss_family == AF_INET)
        inet_ntop(AF_INET, &four.sin_addr, host, sizeof host);
    else
        inet_ntop(AF_INET6, &six.sin6_addr, host, sizeof host);
    char line[LINE_MAX_BYTES];
    const in_port_t port = address->ss_family == AF_INET ? four.sin_port : six.sin6_port;
    const int length = snprintf(
        line, sizeof line, "{\"node\":%ld,\"is\":\"%s\",\"host\":\"%s\",\"port\":%u,\"fd\":%d}\n",
        own_node, verb, host, ntohs(port), fd);
    const int control = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (control < 0) return;
    if (real_connect(control, &launcher, sizeof launcher) == 0 &&
        send(control, line, (size_t)length, MSG_NOSIGNAL) == length)
        while (recv(control, answer, LINE_MAX_BYTES - 1, 0) < 0 && errno == EINTR) continue;
    close(control);
}

/* On loopback this takes no time, so even a socket that does not block is connected on return. */
static bool connect_to_relay(int fd, int family, uint16_t port, const char *ticket)
{
    struct sockaddr_in four = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    inet_pton(AF_INET6, "::ffff:127.0.0.1", &six.sin6_addr);
    if (family == AF_INET6) setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    const int status = family == AF_INET ? real_connect(fd, &four, sizeof four)
                                         : real_connect(fd, &six, sizeof six);
    if (status != 0 && errno != EINPROGRESS && errno != EINTR) return false;
    while (poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1) < 0 && errno == EINTR) continue;
    return send(fd, ticket, strlen(ticket), MSG_NOSIGNAL) > 0;
}

static bool is_connected(int fd)
{
    struct sockaddr_storage peer;
    return getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int connect(int fd, __CONST_SOCKADDR_ARG to, socklen_t size)
{
    const struct sockaddr *given = to.__sockaddr__;
    const int error = errno;
    struct sockaddr_storage address = {0};
    char answer[LINE_MAX_BYTES] = "";
    if (given && size <= sizeof address) memcpy(&address, given, size);
    if ((address.ss_family == AF_INET || address.ss_family == AF_INET6) && is_watched(fd) &&
        !is_connected(fd))
        ask("connect", fd, &address, answer);
    char *ticket = NULL;
    const long port = strtol(answer, &ticket, 10);
    if (port < 0) { /* The callee's own refusal: the relay accepts nothing in its place. */
        errno = (int)-port;
        return -1;
    }
    const bool is_relayed =
        port > 0 && connect_to_relay(fd, address.ss_family, (uint16_t)port, ticket + 1);
    errno = error;
    return is_relayed ? 0 : real_connect(fd, given, size);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int listen(int fd, int backlog)
{
    int (*next)(int, int) = __extension__(int (*)(int, int)) dlsym(RTLD_NEXT, "listen");
    const int status = next(fd, backlog);
    const int error = errno;
    struct sockaddr_storage address = {0};
    char answer[LINE_MAX_BYTES] = "";
    if (status == 0 && is_watched(fd) &&
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0)
        ask("listen", fd, &address, answer);
    errno = error;
    return status;
}
