#include "sim/record/draft.h"

#include "sim/text/path.h"
#include "sim/text/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { NAME_ATTEMPTS = 1000, NEW_FILE_MODE = 0666 };

static char *spare_name(const struct draft *draft, int attempt)
{
    char *name = text_format(".psim-%ld-%d.part", (long)getpid(), attempt);
    char *path = path_beside(draft->target, name);
    free(name);
    return path;
}

/* Gives a free name beside the target to the nameless file `*descriptor`, or if that is negative,
 * to a new file. NULL if it fails. */
static char *take_name(const struct draft *draft, int *descriptor)
{
    char source[32];
    snprintf(source, sizeof source, "/proc/self/fd/%d", *descriptor);
    errno = EEXIST;
    for (int attempt = 0; attempt < NAME_ATTEMPTS && errno == EEXIST; attempt++) {
        char *name = spare_name(draft, attempt);
        if (*descriptor < 0) {
            *descriptor = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, NEW_FILE_MODE);
            if (*descriptor >= 0) return name;
        } else if (linkat(AT_FDCWD, source, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0) {
            return name;
        }
        free(name);
    }
    return NULL;
}

bool draft_create(struct draft *draft, const char *target)
{
    char *resolved = realpath(target, NULL);
    *draft = (struct draft){.target = resolved ? resolved : text_copy(target), .descriptor = -1};
    draft->name = take_name(draft, &draft->descriptor);
    return draft->name != NULL;
}

void draft_hide(struct draft *draft)
{
    if (draft->name) unlink(draft->name);
    free(draft->name);
    draft->name = NULL;
}

uint64_t draft_size(const struct draft *draft)
{
    struct stat status;
    return fstat(draft->descriptor, &status) == 0 ? (uint64_t)status.st_size : 0;
}

bool draft_is_at_target(const struct draft *draft)
{
    struct stat now;
    const struct stat *then = &draft->published;
    return stat(draft->target, &now) == 0 && now.st_dev == then->st_dev &&
           now.st_ino == then->st_ino && now.st_size == then->st_size &&
           now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

/* Negative where the system has no such files, as on NFS, or could not name one afterwards. */
static int open_nameless(const struct draft *draft)
{
    if (access("/proc/self/fd", X_OK) != 0) return -1;
    char *folder = path_beside(draft->target, ".");
    const int descriptor = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, NEW_FILE_MODE);
    free(folder);
    return descriptor;
}

static bool copy_into(const struct draft *draft, int copy)
{
    struct stat earlier;
    if (stat(draft->target, &earlier) == 0) fchmod(copy, earlier.st_mode & NEW_FILE_MODE);
    for (off_t offset = 0;;) {
        const ssize_t sent = sendfile(copy, draft->descriptor, &offset, 1U << 30);
        if (sent == 0) return true;
        if (sent < 0 && errno != EINTR) return false;
    }
}

bool draft_publish(struct draft *draft)
{
    int copy = open_nameless(draft);
    char *name = copy < 0 ? take_name(draft, &copy) : NULL;
    if (copy < 0) return false;
    bool ok = copy_into(draft, copy) && fstat(copy, &draft->published) == 0;
    if (ok && !name) name = take_name(draft, &copy);
    ok &= close(copy) == 0;
    ok = ok && name && rename(name, draft->target) == 0;
    const int cause = errno;
    if (!ok && name) unlink(name);
    free(name);
    errno = cause;
    return ok;
}

void draft_close(struct draft *draft)
{
    draft_hide(draft);
    if (draft->descriptor >= 0) close(draft->descriptor);
    free(draft->target);
}
