#include "tools/psim/launch/watch_folder.h"

#include "tools/psim/cli/embedded.h"

#include <errno.h>
#include <ftw.h>
#include <string.h>
#include <sys/statvfs.h>

/* A socket's path is short, and lists of paths cannot quote. */
enum { PARENT_BYTES_MAX = 80 };

static bool put_file(const char *folder, const char *name, const char *bytes, size_t size)
{
    char *path = text_format("%s/%s", folder, name);
    FILE *file = fopen(path, "wxe");
    free(path);
    const bool is_written = file && fwrite(bytes, 1, size, file) == size;
    return file && fclose(file) == 0 && is_written;
}

char *watch_folder_create(struct problems *problems)
{
    const char *parent = getenv("TMPDIR");
    if (!parent || parent[0] != '/' || strlen(parent) > PARENT_BYTES_MAX ||
        strpbrk(parent, " :*?[\\"))
        parent = "/tmp";
    char *folder = text_format("%s/psim-XXXXXX", parent);
    struct statvfs system;
    const bool is_made = mkdtemp(folder) != NULL;
    const bool can_load = is_made && statvfs(folder, &system) == 0 && !(system.f_flag & ST_NOEXEC);
    if (can_load && put_file(folder, "preload.so", PRELOAD_LIBRARY, PRELOAD_LIBRARY_BYTES) &&
        put_file(folder, "sitecustomize.py", PYTHON_PROBE, strlen(PYTHON_PROBE)))
        return folder;
    problems_environment(problems, (struct place){parent, 0},
                         "cannot hold what a watched job loads: %s; set TMPDIR to another folder",
                         is_made && !can_load ? "it is mounted noexec" : strerror(errno));
    is_made ? watch_folder_remove(folder) : free(folder);
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void watch_folder_remove(char *folder)
{
    enum { FOLDERS_OPEN = 4 };
    if (folder) nftw(folder, remove_entry, FOLDERS_OPEN, FTW_DEPTH | FTW_PHYS);
    free(folder);
}
