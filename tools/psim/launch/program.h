/* program.h: the words that start a child. */
#pragma once

#include "sim/text/problems.h"
#include "tools/psim/launch/string_list.h"

enum program_kind { PROGRAM_BY_NAME, PROGRAM_MODULE, PROGRAM_EXECUTABLE };

/* `python` is NULL for the usual one. NULL if there is none. */
char *program_find_python(const char *python);

/* The first is the path of an executable: the program, or for a .py file or a module, `python`.
 * execvp is not left to search, as it falls back on a shell. */
struct strings program_command(char **program, enum program_kind kind, const char *python,
                               struct problems *problems);
