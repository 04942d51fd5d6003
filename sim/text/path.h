/* path.h: file names. Every function that returns a string returns a new one. */
#pragma once

#include <stdbool.h>

/* The absolute path of `path` as seen from the folder that holds `file`. It may start with ~/. */
char *path_beside(const char *file, const char *path);
/* The name without its folders and its last extension. */
char *path_stem(const char *path);
/* Whether both exist and are one file, by any links. Either may be NULL. */
bool path_same_file(const char *a, const char *b);
/* Whether writing there would destroy a file of another kind: one that is not empty, has not the
 * `extension` (which may be NULL) and does not show `mark` near its start. */
bool path_holds_other(const char *path, const char *extension, const char *mark);
/* The word as a shell must be given it. */
char *path_shell_quote(const char *word);
