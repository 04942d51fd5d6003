#include "sim/text/parts.h"

#include <fnmatch.h>
#include <fts.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

/* What Hadoop, Spark and people leave beside the parts. */
static bool is_beside_the_data(const char *name)
{
    static const char *const patterns[] = {".*", "_*", "*~", "*.crc", "*.done", "readme*"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0) return true;
    return false;
}

/* A file that cannot be read is added too, so that reading it says why. */
static void add_tree(char *root, struct parts *parts)
{
    FTS *tree = fts_open((char *[]){root, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    for (FTSENT *entry; tree && (entry = fts_read(tree));) {
        if (entry->fts_level > 0 && is_beside_the_data(entry->fts_name))
            fts_set(tree, entry, FTS_SKIP);
        else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP && entry->fts_info != FTS_DC)
            VECTOR_PUSH(*parts, (struct part){text_copy(entry->fts_path)});
    }
    if (tree) fts_close(tree);
}

/* The folders that exist mean themselves, whatever characters their names hold. */
static char *escape_existing_folders(const char *path)
{
    size_t literal = 0;
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char *folder = text_copy_part(path, (size_t)(slash - path));
        if (stat(folder, &(struct stat){0}) == 0) literal = (size_t)(slash - path);
        free(folder);
    }
    struct text pattern = {0};
    for (size_t i = 0; path[i]; i++)
        text_add(&pattern, "%s%c", i < literal && strchr("*?[{\\", path[i]) ? "\\" : "", path[i]);
    return text_take(&pattern);
}

static void add_matches(const char *path, struct parts *parts)
{
    char *pattern = escape_existing_folders(path);
    glob_t matches = {0};
    if (glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc; i++) add_tree(matches.gl_pathv[i], parts);
    globfree(&matches);
    free(pattern);
}

static int compare_parts(const void *a, const void *b)
{
    return strverscmp(((const struct part *)a)->path, ((const struct part *)b)->path);
}

bool parts_find(const char *path, struct parts *parts, struct problems *problems)
{
    struct parts found = {0};
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    char *copy = text_copy(path);
    if (exists && S_ISDIR(status.st_mode))
        add_tree(copy, &found);
    else if (!exists && strpbrk(path, "*?[{"))
        add_matches(path, &found);
    else
        VECTOR_PUSH(found, (struct part){text_copy(path)});
    free(copy);
    if (found.count == 0) {
        problems_error(problems, (struct place){path, 0}, "cannot be read: %s",
                       exists ? "the folder holds no data file"
                              : "no file has or matches this name");
        return false;
    }
    qsort(found.items, found.count, sizeof *found.items, compare_parts);
    parts_move(parts, &found);
    return true;
}

void parts_move(struct parts *to, struct parts *from)
{
    for (size_t i = 0; i < from->count; i++) VECTOR_PUSH(*to, from->items[i]);
    free(from->items);
    *from = (struct parts){0};
}

void parts_free(struct parts *parts)
{
    for (size_t i = 0; i < parts->count; i++) free(parts->items[i].path);
    free(parts->items);
    *parts = (struct parts){0};
}
