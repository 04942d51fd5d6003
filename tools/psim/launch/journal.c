#include "tools/psim/launch/journal.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *make_folder(const char *folder)
{
    char *path = text_format("%s/", folder);
    int error = 0;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        error = mkdir(path, 0777) == 0 || errno == EEXIST ? 0 : errno;
        *slash = '/';
    }
    char *absolute = error == 0 ? realpath(path, NULL) : NULL;
    if (!absolute && error == 0) error = errno;
    free(path);
    errno = error;
    return absolute;
}

/* A pod's name is new, so a file or link that has it already is someone else's. */
static int create_log(const char *path, struct problems *problems)
{
    const int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666);
    if (fd < 0)
        problems_environment(problems, (struct place){path, 0}, "cannot create this log: %s",
                             strerror(errno));
    return fd;
}

struct journal journal_open(const char *folder, const char *job_id, const char *pod,
                            struct problems *problems)
{
    struct journal journal = {.folder = make_folder(folder)};
    if (!journal.folder) {
        problems_environment(problems, (struct place){folder, 0}, "cannot be the log folder: %s",
                             strerror(errno));
        return journal;
    }
    journal.stem = text_format("%s/%s.%s", journal.folder, job_id, pod);
    char *path = text_format("%s.log", journal.stem);
    const int fd = create_log(path, problems);
    if (fd >= 0) journal.file = fdopen(fd, "a");
    free(path);
    return journal;
}

void journal_close(struct journal *journal)
{
    if (journal->file && (ferror(journal->file) | fclose(journal->file)))
        fprintf(stderr, "%s.log: warning: some of this log could not be written\n", journal->stem);
    free(journal->unshown.items);
    free(journal->folder);
    free(journal->stem);
}

void journal_keep(struct journal *journal, const char *format, ...)
{
    if (!journal->file) return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(journal->file, format, arguments);
    va_end(arguments);
    fflush(journal->file);
}

/* Returns how much was written. O_NONBLOCK would also reach others who share the descriptor. */
static size_t offer(int fd, const char *bytes, size_t size, bool waits)
{
    size_t done = 0;
    for (ssize_t written = 1; written > 0 && done < size; done += (size_t)MAX(written, 0)) {
        const bool has_room = poll(&(struct pollfd){fd, POLLOUT}, 1, waits ? -1 : 0) > 0;
        written = has_room ? write(fd, bytes + done, MIN(size - done, PIPE_BUF)) : 0;
    }
    return done;
}

void journal_catch_up(struct journal *journal, bool waits)
{
    struct text *unshown = &journal->unshown;
    if (unshown->count == 0) return;
    const size_t shown = offer(STDERR_FILENO, unshown->items, unshown->count, waits);
    unshown->count -= shown;
    memmove(unshown->items, unshown->items + shown, unshown->count + 1);
}

void journal_tell(struct journal *journal, int64_t at_ns, const char *format, ...)
{
    struct text line = {0};
    text_add(&line, "launch %8.3fs  ", (double)at_ns / 1e9);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&line, format, arguments);
    va_end(arguments);
    journal_keep(journal, "%s\n", line.items);
    if (journal->is_shown) text_add(&journal->unshown, "%s\n", line.items);
    journal_catch_up(journal, false);
    free(line.items);
}

struct child_log child_log_open(const struct journal *journal, const char *tag,
                                struct problems *problems)
{
    char *path = text_format("%s.%s.log", journal->stem, tag);
    return (struct child_log){path, problems->error_count == 0 ? create_log(path, problems) : -1};
}

void child_log_close(struct child_log *log)
{
    if (log->fd >= 0) close(log->fd);
    free(log->path);
}

bool child_log_echo(struct child_log *log, bool waits)
{
    char bytes[1 << 16];
    const ssize_t count = pread(log->fd, bytes, sizeof bytes, log->echoed);
    const size_t written = offer(STDOUT_FILENO, bytes, (size_t)MAX(count, 0), waits);
    log->echoed += (off_t)written;
    return written > 0;
}

char *child_log_tail(const struct child_log *log, size_t lines, size_t bytes)
{
    struct stat status = {0};
    fstat(log->fd, &status);
    char *text = NEW_ARRAY(char, bytes + 1);
    const ssize_t count = pread(log->fd, text, bytes, MAX(0, status.st_size - (off_t)bytes));
    size_t end = count > 0 ? (size_t)count : 0;
    while (end > 0 && isspace((unsigned char)text[end - 1])) end--;
    size_t start = end;
    while (start > 0 && (text[start - 1] != '\n' || --lines > 0)) start--;
    while (start < end && (text[start] & 0xC0) == 0x80) start++; /* The rest of a cut character. */
    for (size_t i = start; i < end; i++)
        if (iscntrl((unsigned char)text[i]) && text[i] != '\n' && text[i] != '\t') text[i] = ' ';
    char *tail = text_copy_part(text + start, end - start);
    free(text);
    return tail;
}
