#include "src/ps/server/disk.h"

static void discard(struct checkpoint *checkpoint)
{
    shard_destroy(checkpoint->shard);
    free(checkpoint->progress);
    *checkpoint = (struct checkpoint){0};
}

void disk_store(struct disk *disk, struct checkpoint checkpoint)
{
    discard(&disk->older);
    disk->older = disk->newer;
    disk->newer = checkpoint;
}

void disk_truncate(struct disk *disk, uint32_t number)
{
    while (disk->newer.number > number) {
        discard(&disk->newer);
        disk->newer = disk->older;
        disk->older = (struct checkpoint){0};
    }
}
