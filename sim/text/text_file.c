#include "sim/text/text_file.h"

#include <errno.h>
#include <string.h>

struct text_file {
    FILE *stream;
    struct place place;
    struct problems *problems;
    char *line;
    size_t capacity;
};

struct text_file *text_file_open(const char *path, struct problems *problems)
{
    FILE *stream = fopen(path, "r");
    if (!stream) {
        problems_error(problems, (struct place){path, 0}, "cannot be read: %s", strerror(errno));
        return NULL;
    }
    struct text_file *file = NEW(struct text_file);
    *file = (struct text_file){.stream = stream, .place = {path, 0}, .problems = problems};
    return file;
}

char *text_file_next(struct text_file *file)
{
    if (getline(&file->line, &file->capacity, file->stream) < 0) {
        if (ferror(file->stream))
            problems_error(file->problems, file->place, "cannot be read: %s", strerror(errno));
        return NULL;
    }
    file->place.line++;
    file->line[strcspn(file->line, "\r\n")] = '\0';
    return file->line;
}

struct place text_file_place(const struct text_file *file)
{
    return file->place;
}

void text_file_close(struct text_file *file)
{
    fclose(file->stream);
    free(file->line);
    free(file);
}
