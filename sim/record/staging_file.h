/* staging_file.h: a nameless file, whole copies of which replace the file at a path.
 *
 * HDF5 rewrites its structure in place, so no order of flushes survives every kill. With a
 * staging_file, the path always names a finished file that never changes again: a reader keeps what
 * it has opened, and runs that share a path cannot mix their bytes. Functions that fail set errno.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct staging_file {
    char *target; /* With its links followed. */
    char *name;   /* The staging_file's own, until it is hidden. */
    int descriptor;
    struct stat published; /* Its latest copy. */
};

/* Makes an empty file beside `target`. Close the staging_file even if this fails. */
bool staging_file_create(struct staging_file *staging_file, const char *target);
/* Takes away its name, once the writer has opened it, so that a kill leaves nothing behind. */
void staging_file_hide(struct staging_file *staging_file);
uint64_t staging_file_size(const struct staging_file *staging_file);
/* Whether the target is still the copy that was last put there. */
bool staging_file_is_at_target(const struct staging_file *staging_file);
bool staging_file_publish(struct staging_file *staging_file);
void staging_file_close(struct staging_file *staging_file);
