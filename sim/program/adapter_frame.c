#include "sim/program/adapter_frame.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

enum { FIELDS_BYTES_MAX = 1 << 28 };

bool socket_write(int socket, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = send(socket, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR) return false;
        done += (size_t)MAX(count, 0);
    }
    return true;
}

bool socket_read(int socket, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = recv(socket, (char *)bytes + done, size - done, MSG_WAITALL);
        if (count == 0 || (count < 0 && errno != EINTR)) return false;
        done += (size_t)MAX(count, 0);
    }
    return true;
}

bool frame_write(int socket, json_t *fields, uint64_t size)
{
    const uint64_t lengths[] = {json_dumpb(fields, NULL, 0, JSON_COMPACT), size};
    char *frame = NEW_UNSET(char, sizeof lengths + lengths[0]);
    memcpy(frame, lengths, sizeof lengths);
    json_dumpb(fields, frame + sizeof lengths, lengths[0], JSON_COMPACT);
    const bool is_written = socket_write(socket, frame, sizeof lengths + lengths[0]);
    free(frame);
    json_decref(fields);
    return is_written;
}

json_t *frame_read(int socket, uint64_t *size)
{
    uint64_t lengths[2];
    if (!socket_read(socket, lengths, sizeof lengths) || lengths[0] > FIELDS_BYTES_MAX) return NULL;
    char *text = NEW_UNSET(char, lengths[0]);
    json_t *fields = socket_read(socket, text, lengths[0])
                         ? json_loadb(text, lengths[0], JSON_ALLOW_NUL, NULL)
                         : NULL;
    free(text);
    *size = lengths[1];
    return fields;
}
