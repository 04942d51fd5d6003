#include "tests/unit/scratch.h"

#include "src/base/fatal.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

char *scratch_create(void)
{
    const char *top = getenv("TMPDIR");
    char *folder = text_format("%s/psim-test-XXXXXX", top ? top : "/tmp");
    if (!mkdtemp(folder)) fatal_environment("no scratch folder could be made");
    return folder;
}

char *scratch_write(const char *folder, const char *name, const char *text)
{
    char *path = text_format("%s/%s", folder, name);
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    remove(path); /* Truncating would wait for the disk. */
    FILE *file = fopen(path, "w");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        fatal_environment("a scratch file could not be written");
    return path;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void scratch_destroy(char *folder)
{
    nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    free(folder);
}
