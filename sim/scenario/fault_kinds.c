#include "sim/scenario/fault_kinds.h"

#include <stddef.h>

#define AS_TRAITS(KIND, name, ...) {__VA_ARGS__},
#define AS_NAME(KIND, name, ...) #name,

const struct fault_traits FAULT_TRAITS[] = {FOR_EACH_FAULT_KIND(AS_TRAITS)};
const char *const FAULT_NAMES[] = {FOR_EACH_FAULT_KIND(AS_NAME) NULL};
