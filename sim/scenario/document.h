/* document.h: an INI file as lines, sections and entries, with no idea of what they mean. A change
 * rewrites a line or adds lines at the end, so the printed document keeps its line numbers. */
#pragma once

#include "sim/text/problems.h"
#include "src/base/id_map.h"

enum {
    SCENARIO_LINES_MAX = 100000,
    SCENARIO_LINE_BYTES_MAX = 1000 * 1000,
    SECTION_KEYS_MAX = 1000
};

struct section {
    char *type; /* Lower case. */
    char *name; /* What follows the type in "[fault NAME]"; often empty. */
    uint32_t line;
    char *origin;       /* The command-line option that made it, or NULL. */
    size_t first_entry; /* Its entries are among those from here up to `end_entry`. */
    size_t end_entry;
};

struct entry {
    size_t section;
    char *key;   /* Lower case. */
    char *value; /* Without comment or enclosing quotes. */
    uint32_t line;
    char *origin; /* The command-line option that set it, or NULL. */
};

struct document {
    char *path;
    VECTOR(char *) lines;
    VECTOR(struct section) sections; /* A section that is opened twice is here once. */
    VECTOR(struct entry) entries;
    struct id_map section_numbers; /* From 1, by the hash of type and name. */
    size_t open_section;           /* 1 + the section that the last line is in. */
};

/* Both return a document even if it has errors; document_read, unless the file is unreadable. */
struct document *document_read(const char *path, struct problems *problems);
struct document *document_parse(const char *path, const char *text, struct problems *problems);
struct document *document_clone(const struct document *document);
void document_destroy(struct document *document);

/* `section` is what stands between the brackets. */
const struct entry *document_find(const struct document *document, const char *section,
                                  const char *key);
const struct section *document_find_section(const struct document *document, const char *section);
const struct entry *document_find_in(const struct document *document, size_t section,
                                     const char *key);

/* `origin` may be NULL. */
void document_set(struct document *document, const char *section, const char *key,
                  const char *value, const char *origin);
void document_rewrite(struct document *document, size_t entry, const char *value);
/* Leaves its line empty. Does nothing if the key is not set. */
void document_remove(struct document *document, const char *section, const char *key);
/* Applies "section.key=value", as given to the option `flag`. */
void document_override(struct document *document, const char *flag, const char *assignment,
                       struct problems *problems);

/* Where to point in an error. `entry` may be NULL. */
struct place document_place(const struct document *document, const struct entry *entry);
struct place document_section_place(const struct document *document, const struct section *section);

char *document_print(const struct document *document);
