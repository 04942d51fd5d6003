/* scratch.h: files for one unit test, in a folder of their own. */
#pragma once

#include "sim/text/text.h"

char *scratch_create(void);
/* Makes the folders on the way. The path is a new string. */
char *scratch_write(const char *folder, const char *name, const char *text);
/* Deletes the folder with all in it, and frees its name. */
void scratch_destroy(char *folder);
