/* subprocess.h: trying something that may crash or spin, in a process of its own. */
#pragma once

#include <stdbool.h>

/* False if `attempt` returns false, crashes, or computes for seconds. Nothing that it does to
 * memory lasts. True if no process can be made. */
bool passes_in_subprocess(bool (*attempt)(void *context), void *context);
