#include "src/node/cluster.h"

#include "src/base/memory.h"

const struct role_names ROLES[] = {
    [ROLE_SERVER] = {"server", "servers"},    [ROLE_TRAINER] = {"trainer", "trainers"},
    [ROLE_HETER] = {"heter", "heters"},       [ROLE_STANDBY] = {"standby", "standbys"},
    [ROLE_MANAGER] = {"manager", "managers"},
};
ASSERT_ROWS(ROLES, ROLE_COUNT);
