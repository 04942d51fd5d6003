#include "sim/record/staging_file.h"

#include "sim/text/path.h"
#include "sim/text/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { NAME_ATTEMPTS = 1000, NEW_FILE_MODE = 0666 };

static char *spare_name(const struct staging_file *staging_file, int attempt)
{
    char *name = text_format(".psim-%ld-%d.part", (long)getpid(), attempt);
    char *path = path_beside(staging_file->target, name);
    free(name);
    return path;
}

/* Gives a free name beside the target to the nameless file `*descriptor`, or if that is negative,
 * to a new file. NULL if it fails. */
static char *take_name(const struct staging_file *staging_file, int *descriptor)
{
    char source[32];
    snprintf(source, sizeof source, "/proc/self/fd/%d", *descriptor);
    errno = EEXIST;
    for (int attempt = 0; attempt < NAME_ATTEMPTS && errno == EEXIST; attempt++) {
        char *name = spare_name(staging_file, attempt);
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

bool staging_file_create(struct staging_file *staging_file, const char *target)
{
    char *resolved = realpath(target, NULL);
    *staging_file =
        (struct staging_file){.target = resolved ? resolved : text_copy(target), .descriptor = -1};
    staging_file->name = take_name(staging_file, &staging_file->descriptor);
    return staging_file->name != NULL;
}

void staging_file_hide(struct staging_file *staging_file)
{
    if (staging_file->name) unlink(staging_file->name);
    free(staging_file->name);
    staging_file->name = NULL;
}

uint64_t staging_file_size(const struct staging_file *staging_file)
{
    struct stat status;
    return fstat(staging_file->descriptor, &status) == 0 ? (uint64_t)status.st_size : 0;
}

bool staging_file_is_at_target(const struct staging_file *staging_file)
{
    struct stat now;
    const struct stat *then = &staging_file->published;
    return stat(staging_file->target, &now) == 0 && now.st_dev == then->st_dev &&
           now.st_ino == then->st_ino && now.st_size == then->st_size &&
           now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

/* Negative where the system has no such files, as on NFS, or could not name one afterwards. */
static int open_nameless(const struct staging_file *staging_file)
{
    if (access("/proc/self/fd", X_OK) != 0) return -1;
    char *folder = path_beside(staging_file->target, ".");
    const int descriptor = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, NEW_FILE_MODE);
    free(folder);
    return descriptor;
}

static bool copy_into(const struct staging_file *staging_file, int copy)
{
    struct stat earlier;
    if (stat(staging_file->target, &earlier) == 0) fchmod(copy, earlier.st_mode & NEW_FILE_MODE);
    for (off_t offset = 0;;) {
        const ssize_t sent = sendfile(copy, staging_file->descriptor, &offset, 1U << 30);
        if (sent == 0) return true;
        if (sent < 0 && errno != EINTR) return false;
    }
}

bool staging_file_publish(struct staging_file *staging_file)
{
    int copy = open_nameless(staging_file);
    char *name = copy < 0 ? take_name(staging_file, &copy) : NULL;
    if (copy < 0) return false;
    bool ok = copy_into(staging_file, copy) && fstat(copy, &staging_file->published) == 0;
    if (ok && !name) name = take_name(staging_file, &copy);
    ok &= close(copy) == 0;
    ok = ok && name && rename(name, staging_file->target) == 0;
    const int cause = errno;
    if (!ok && name) unlink(name);
    free(name);
    errno = cause;
    return ok;
}

void staging_file_close(struct staging_file *staging_file)
{
    staging_file_hide(staging_file);
    if (staging_file->descriptor >= 0) close(staging_file->descriptor);
    free(staging_file->target);
}
