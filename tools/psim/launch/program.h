/* program.h: the words that start a child. */
#pragma once

#include "sim/text/problems.h"
#include "tools/psim/launch/string_list.h"

/* The first is the path of an executable: the program, or for a .py file, `python`, which is NULL
 * for the usual one. execvp is not left to search, as it falls back on a shell. */
struct strings program_command(char **program, const char *python, struct problems *problems);
