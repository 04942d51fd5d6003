/* draft.h: a nameless file, whole copies of which replace the file at a path.
 *
 * HDF5 rewrites its structure in place, so no order of flushes survives every kill. With a draft,
 * the path always names a finished file that never changes again: a reader keeps what it has
 * opened, and runs that share a path cannot mix their bytes. Functions that fail set errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct draft {
    char *target; /* With its links followed. */
    char *name;   /* The draft's own, until it is hidden. */
    int descriptor;
    struct stat published; /* Its latest copy. */
};

/* Makes an empty file beside `target`. Close the draft even if this fails. */
bool draft_create(struct draft *draft, const char *target);
/* Takes away its name, once the writer has opened it, so that a kill leaves nothing behind. */
void draft_hide(struct draft *draft);
uint64_t draft_size(const struct draft *draft);
/* Whether the target is still the copy that was last put there. */
bool draft_is_at_target(const struct draft *draft);
bool draft_publish(struct draft *draft);
void draft_close(struct draft *draft);
