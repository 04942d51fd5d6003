/* disk.h: what a server keeps across crashes. The host owns it; all zeros is empty. */
#pragma once

#include "src/ps/table/shard.h"

struct checkpoint {
    uint32_t number; /* server:0's version when it was taken. 0, the start, is never stored. */
    uint32_t version;
    uint32_t steps_done;
    struct shard *shard;
    uint32_t *progress;
};

struct disk {
    uint32_t generation;
    /* Two, because a crash can come when only some shards have saved the newer. */
    struct checkpoint newer;
    struct checkpoint older;
};

/* Takes over the checkpoint. */
void disk_store(struct disk *disk, struct checkpoint checkpoint);
/* Forgets the checkpoints after `number`: with 0, all of them. */
void disk_truncate(struct disk *disk, uint32_t number);
