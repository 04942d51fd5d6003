#include "src/catalog/modes.h"

#include <stddef.h>

#define AS_ADDRESS(name) &name##_mode,
#define AS_NAME(name) #name,

const struct mode *const MODES[] = {FOR_EACH_MODE(AS_ADDRESS) NULL};
const char *const MODE_NAMES[] = {FOR_EACH_MODE(AS_NAME) NULL};
