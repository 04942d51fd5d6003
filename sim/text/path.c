#include "sim/text/path.h"

#include "sim/text/text.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

char *path_beside(const char *file, const char *path)
{
    const char *home = strncmp(path, "~/", 2) == 0 ? getenv("HOME") : NULL;
    if (home) return text_format("%s%s", home, path + 1);
    if (path[0] == '/') return text_copy(path);
    const char *slash = strrchr(file, '/');
    char *folder = slash ? text_copy_part(file, (size_t)(slash - file) + 1) : text_copy(".");
    char *absolute = realpath(folder, NULL);
    char *joined = text_format("%s/%s", absolute ? absolute : folder, path);
    /* As Windows writes it, unless a file is really so named. */
    if (strchr(path, '\\') && stat(joined, &(struct stat){0}) != 0)
        for (char *c = joined + strlen(joined) - strlen(path); (c = strchr(c, '\\'));) *c = '/';
    free(absolute);
    free(folder);
    return joined;
}

char *path_stem(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    return text_copy_part(name, dot && dot != name ? (size_t)(dot - name) : strlen(name));
}

bool path_same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool path_holds_other(const char *path, const char *extension, const char *mark)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return false;
    const char *dot = strrchr(path, '.');
    if (extension && dot && text_equal(dot, extension)) return false;
    char start[512];
    FILE *file = fopen(path, "r");
    const size_t size = file ? fread(start, 1, sizeof start, file) : 0;
    if (file) fclose(file);
    return !memmem(start, size, mark, strlen(mark));
}

char *path_shell_quote(const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    if (word[0] && !word[strspn(word, plain)]) return text_copy(word);
    struct text text = {0};
    text_add(&text, "'");
    for (const char *c = word; *c; c++) {
        if (*c == '\'')
            text_add(&text, "'\\''");
        else
            text_add(&text, "%c", *c);
    }
    text_add(&text, "'");
    return text_take(&text);
}
