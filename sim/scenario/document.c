#include "sim/scenario/document.h"

#include "sim/text/encoding.h"
#include "sim/text/text_file.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <xxhash.h>

/* A section whose header was wrong: its keys are passed over, so that the error stands alone. */
#define BROKEN_SECTION SIZE_MAX

static char *copy_if_set(const char *string)
{
    return string ? text_copy(string) : NULL;
}

static struct section split_header(const char *header)
{
    char *copy = text_copy(header);
    char *type = text_trim(copy);
    const size_t length = strcspn(type, " \t");
    const struct section section = {.type = text_lower(text_copy_part(type, length)),
                                    .name = text_copy(text_unquote(text_trim(type + length)))};
    free(copy);
    return section;
}

static void free_section(struct section *section)
{
    free(section->type);
    free(section->name);
    free(section->origin);
}

static uint64_t header_hash(const char *header)
{
    struct section section = split_header(header);
    char *title = text_format("%s %s", section.type, section.name);
    char *folded = encoding_fold(title);
    free(title);
    const uint64_t hash = XXH3_64bits(folded, strlen(folded));
    free(folded);
    free_section(&section);
    return hash;
}

const struct section *document_find_section(const struct document *document, const char *section)
{
    const int64_t number = id_map_get(&document->section_numbers, header_hash(section));
    return number > 0 ? &document->sections.items[number - 1] : NULL;
}

const struct entry *document_find_in(const struct document *document, size_t section,
                                     const char *key)
{
    const struct section *header = &document->sections.items[section];
    for (size_t i = header->first_entry; i < header->end_entry; i++) {
        const struct entry *entry = &document->entries.items[i];
        if (entry->section == section && text_equal(entry->key, key)) return entry;
    }
    return NULL;
}

const struct entry *document_find(const struct document *document, const char *section,
                                  const char *key)
{
    const struct section *found = document_find_section(document, section);
    return found ? document_find_in(document, (size_t)(found - document->sections.items), key)
                 : NULL;
}

static void open_section(struct document *document, const char *header, const char *origin)
{
    const struct section *known = document_find_section(document, header);
    if (known) {
        document->open_section = (size_t)(known - document->sections.items) + 1;
        return;
    }
    struct section section = split_header(header);
    section.line = (uint32_t)document->lines.count;
    section.origin = copy_if_set(origin);
    section.first_entry = section.end_entry = document->entries.count;
    VECTOR_PUSH(document->sections, section);
    *id_map_at(&document->section_numbers, header_hash(header)) = (int64_t)document->sections.count;
    document->open_section = document->sections.count;
}

static void add_entry(struct document *document, const char *key, const char *value,
                      const char *origin)
{
    VECTOR_PUSH(document->entries, (struct entry){.section = document->open_section - 1,
                                                  .key = text_lower(text_copy(key)),
                                                  .value = text_copy(value),
                                                  .line = (uint32_t)document->lines.count,
                                                  .origin = copy_if_set(origin)});
    document->sections.items[document->open_section - 1].end_entry = document->entries.count;
}

/* A comment starts the line or follows a space, and is not inside quotes. */
static void cut_comment(char *line)
{
    for (char *c = line; *c; c++) {
        const bool follows_space = c == line || isspace((unsigned char)c[-1]);
        const bool may_open = follows_space || strchr("=:(,", c[-1]);
        char *closing = may_open ? text_closing_quote(c) : NULL;
        if (closing) c = closing;
        if (follows_space && (*c == '#' || *c == ';')) {
            *c = '\0';
            return;
        }
    }
}

/* The colon of "nodes.trainer:2.applied" is part of a key. */
static char *find_separator(char *line)
{
    static const char *const roles[] = {".server", ".trainer", ".heter"};
    for (char *c = strpbrk(line, "=:"); c; c = strpbrk(c + 1, "=:")) {
        bool names_node = false;
        for (size_t i = 0; i < COUNT_OF(roles) && *c == ':'; i++) {
            const size_t length = strlen(roles[i]);
            names_node |= (size_t)(c - line) >= length && isdigit((unsigned char)c[1]) &&
                          strncasecmp(c - length, roles[i], length) == 0;
        }
        if (!names_node) return c;
    }
    return NULL;
}

/* Habit ends a line with a semicolon or a comma. */
static char *bare_value(char *text)
{
    text = text_trim(text);
    const size_t length = strlen(text);
    if (length > 1 && strchr(";,", text[length - 1])) text[length - 1] = '\0';
    return text_unquote(text_trim(text));
}

static void parse_header(struct document *document, char *line, struct place place,
                         struct problems *problems)
{
    char *closing = strchr(line, ']');
    document->open_section = BROKEN_SECTION;
    if (!closing) {
        problems_error(problems, place, "the section name has no closing ']'");
    } else if (closing[1]) {
        problems_error(problems, place,
                       "'%.40s' follows the section name; give it a line of its own",
                       text_trim(closing + 1));
    } else {
        *closing = '\0';
        open_section(document, line + 1, NULL);
    }
}

static size_t key_count(const struct document *document, size_t section)
{
    const struct section *header = &document->sections.items[section];
    size_t count = 0;
    for (size_t i = header->first_entry; i < header->end_entry; i++)
        count += document->entries.items[i].section == section;
    return count;
}

static void parse_entry(struct document *document, char *line, struct place place,
                        struct problems *problems)
{
    char *separator = find_separator(line);
    if (!separator || separator == line) {
        problems_error(problems, place, "expected 'key = value' or '[section]', found '%.40s'",
                       line);
        return;
    }
    *separator = '\0';
    const char *key = text_unquote(text_trim(line));
    if (document->open_section == BROKEN_SECTION) return;
    if (document->open_section == 0) {
        problems_error(problems, place, "'%.40s' comes before any [section]", key);
        return;
    }
    if (key_count(document, document->open_section - 1) >= SECTION_KEYS_MAX) {
        problems_error(problems, place, "a section is limited to 1,000 keys");
        document->open_section = BROKEN_SECTION;
        return;
    }
    const struct entry *earlier = document_find_in(document, document->open_section - 1, key);
    if (earlier)
        problems_error(problems, place, "'%.40s' is repeated; line %u sets it already", key,
                       earlier->line);
    else
        add_entry(document, key, bare_value(separator + 1), NULL);
}

/* False once the document is too long. Changes `line`. */
static bool parse_line(struct document *document, char *line, struct problems *problems)
{
    VECTOR_PUSH(document->lines, text_copy(line));
    const struct place place = {document->path, document->lines.count};
    if (place.line > SCENARIO_LINES_MAX || strlen(line) > SCENARIO_LINE_BYTES_MAX) {
        problems_error(problems, place, "a scenario is limited to 100,000 lines of 1 MB");
        return false;
    }
    cut_comment(line);
    line = text_trim(line);
    if (line[0]) (line[0] == '[' ? parse_header : parse_entry)(document, line, place, problems);
    return true;
}

static struct document *empty_document(const char *path)
{
    struct document *document = NEW(struct document);
    document->path = text_copy(path);
    return document;
}

struct document *document_read(const char *path, struct problems *problems)
{
    struct text_file *file = text_file_open(path, problems);
    if (!file) return NULL;
    struct document *document = empty_document(path);
    for (char *line; (line = text_file_next(file)) && parse_line(document, line, problems);) {
    }
    text_file_close(file);
    return document;
}

struct document *document_parse(const char *path, const char *text, struct problems *problems)
{
    struct document *document = empty_document(path);
    for (bool goes_on = true; *text && goes_on;) {
        const size_t length = strcspn(text, "\n");
        char *line = text_copy_part(text, length);
        goes_on = parse_line(document, line, problems);
        free(line);
        text += length + (text[length] == '\n');
    }
    return document;
}

struct document *document_clone(const struct document *document)
{
    struct document *clone = empty_document(document->path);
    clone->section_numbers = id_map_clone(&document->section_numbers);
    clone->open_section = document->open_section;
    for (size_t i = 0; i < document->lines.count; i++)
        VECTOR_PUSH(clone->lines, text_copy(document->lines.items[i]));
    for (size_t i = 0; i < document->sections.count; i++) {
        const struct section *section = &document->sections.items[i];
        VECTOR_PUSH(clone->sections,
                    (struct section){text_copy(section->type), text_copy(section->name),
                                     section->line, copy_if_set(section->origin),
                                     section->first_entry, section->end_entry});
    }
    for (size_t i = 0; i < document->entries.count; i++) {
        const struct entry *entry = &document->entries.items[i];
        VECTOR_PUSH(clone->entries,
                    (struct entry){entry->section, text_copy(entry->key), text_copy(entry->value),
                                   entry->line, copy_if_set(entry->origin)});
    }
    return clone;
}

void document_destroy(struct document *document)
{
    if (!document) return;
    for (size_t i = 0; i < document->lines.count; i++) free(document->lines.items[i]);
    for (size_t i = 0; i < document->sections.count; i++)
        free_section(&document->sections.items[i]);
    for (size_t i = 0; i < document->entries.count; i++) {
        free(document->entries.items[i].key);
        free(document->entries.items[i].value);
        free(document->entries.items[i].origin);
    }
    free(document->lines.items);
    free(document->sections.items);
    free(document->entries.items);
    id_map_free(&document->section_numbers);
    free(document->path);
    free(document);
}

/* Quotes the value if it would not otherwise read back as it is. */
static char *entry_line(const char *key, const char *value)
{
    char *read_back = text_format(" %s", value);
    cut_comment(read_back);
    const bool survives = strcmp(bare_value(read_back), value) == 0;
    free(read_back);
    if (survives) return text_format("%s = %s", key, value);
    struct text line = {0};
    text_add(&line, "%s = ", key);
    text_add_quoted(&line, value);
    return line.items;
}

void document_rewrite(struct document *document, size_t entry, const char *value)
{
    struct entry *changed = &document->entries.items[entry];
    if (strcmp(changed->value, value) == 0) return;
    char **line = &document->lines.items[changed->line - 1];
    free(*line);
    *line = entry_line(changed->key, value);
    free(changed->value);
    changed->value = text_copy(value);
}

void document_set(struct document *document, const char *section, const char *key,
                  const char *value, const char *origin)
{
    const struct entry *known = document_find(document, section, key);
    if (known) {
        const size_t index = (size_t)(known - document->entries.items);
        document_rewrite(document, index, value);
        free(known->origin);
        document->entries.items[index].origin = copy_if_set(origin);
        return;
    }
    const struct section *found = document_find_section(document, section);
    if (!found || (size_t)(found - document->sections.items) + 1 != document->open_section) {
        if (document->lines.count > 0) VECTOR_PUSH(document->lines, text_copy(""));
        VECTOR_PUSH(document->lines, text_format("[%s]", section));
        open_section(document, section, origin);
    }
    VECTOR_PUSH(document->lines, entry_line(key, value));
    add_entry(document, key, value, origin);
}

void document_remove(struct document *document, const char *section, const char *key)
{
    const struct entry *found = document_find(document, section, key);
    if (!found) return;
    const size_t index = (size_t)(found - document->entries.items);
    struct entry *entry = &document->entries.items[index];
    document->lines.items[entry->line - 1][0] = '\0';
    free(entry->key);
    free(entry->value);
    free(entry->origin);
    memmove(entry, entry + 1, (--document->entries.count - index) * sizeof *entry);
    for (size_t i = 0; i < document->sections.count; i++) {
        struct section *header = &document->sections.items[i];
        header->first_entry -= header->first_entry > index;
        header->end_entry -= header->end_entry > index;
    }
}

void document_override(struct document *document, const char *flag, const char *assignment,
                       struct problems *problems)
{
    char *origin = text_format("%s %s", flag, assignment);
    char *target = text_copy(assignment);
    char *equals = strchr(target, '=');
    char *dot = NULL;
    if (equals) {
        *equals = '\0';
        /* A section's name may hold dots, and so may the key of an expectation. */
        dot = strcspn(target, " ") < strcspn(target, ".") ? strrchr(target, '.')
                                                          : strchr(target, '.');
    }
    if (dot) *dot = '\0';
    if (!dot || strpbrk(assignment, "\r\n") || strpbrk(target, "[]#;"))
        problems_error(problems, (struct place){origin, 0}, "expected section.key=value");
    else
        document_set(document, text_trim(target), text_trim(dot + 1),
                     text_unquote(text_trim(equals + 1)), origin);
    free(target);
    free(origin);
}

struct place document_place(const struct document *document, const struct entry *entry)
{
    if (entry && entry->origin) return (struct place){entry->origin, 0};
    return (struct place){document->path, entry ? entry->line : 0};
}

struct place document_section_place(const struct document *document, const struct section *section)
{
    return section->origin ? (struct place){section->origin, 0}
                           : (struct place){document->path, section->line};
}

char *document_print(const struct document *document)
{
    struct text text = {0};
    for (size_t i = 0; i < document->lines.count; i++)
        text_add(&text, "%s\n", document->lines.items[i]);
    return text_take(&text);
}
