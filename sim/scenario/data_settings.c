#include "sim/scenario/data_settings.h"

#include <stddef.h>

const char *const DATA_FORMAT_NAMES[] = {"detected",  "csv",     "libsvm", "slots",
                                         "multislot", "id_slot", "libffm", NULL};
