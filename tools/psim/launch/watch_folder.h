/* watch_folder.h: the private folder through which the children of a watched job find the library
 * to preload, the probe for Python and their launcher. */
#pragma once

#include "sim/text/problems.h"

/* Returns its path; NULL after an error. */
char *watch_folder_create(struct problems *problems);
/* Takes over `folder`, which may be NULL. */
void watch_folder_remove(char *folder);
