#include "tools/psim/help/page.h"

#include <string.h>

enum { LINE_WIDTH = 80, TERM_WIDTH = 24 };

static size_t column_now(const struct text *text)
{
    const char *line_end = text->count > 0 ? strrchr(text->items, '\n') : NULL;
    return line_end ? strlen(line_end + 1) : text->count;
}

/* A code span stays on one line, so that it can be copied. */
static size_t word_length(const char *word)
{
    size_t length = 0;
    for (bool is_code = false; word[length] && (is_code || !strchr(" \n", word[length])); length++)
        is_code ^= word[length] == '`';
    return length;
}

static void add_wrapped(struct text *text, const char *words, size_t indent)
{
    for (words += strspn(words, " \n"); *words; words += strspn(words, " \n")) {
        const size_t length = word_length(words);
        if (column_now(text) > indent && column_now(text) + 1 + length > LINE_WIDTH)
            text_add(text, "\n");
        const size_t column = column_now(text);
        text_add(text, "%*s%.*s", column > indent ? 1 : (int)(indent - column), "", (int)length,
                 words);
        words += length;
    }
}

static void add_markdown(struct text *text, const char *words, bool is_cell)
{
    for (bool is_code = false; *words; words++) {
        is_code ^= *words == '`';
        const bool is_special = *words == '|' ? is_cell : !is_code && strchr("*<", *words);
        text_add(text, "%s%c", is_special ? "\\" : "", *words == '\n' ? ' ' : *words);
    }
}

static void add_roff(struct text *text, const char *words)
{
    for (bool is_code = false; *words; words++) {
        if (column_now(text) == 0 && strchr(".'", *words)) text_add(text, "\\&");
        is_code ^= *words == '`';
        switch (*words) {
        case '`': text_add(text, is_code ? "\\fB" : "\\fR"); break;
        case '\\': text_add(text, "\\e"); break;
        case '-': text_add(text, "\\-"); break;
        case '\'': text_add(text, "\\(aq"); break;
        default: text_add(text, "%c", *words);
        }
    }
}

static void add_line(struct page *page, const char *words)
{
    switch (page->format) {
    case PAGE_TEXT: add_wrapped(&page->text, words, 0); break;
    case PAGE_MARKDOWN: add_markdown(&page->text, words, false); break;
    case PAGE_MAN: add_roff(&page->text, words); break;
    }
    text_add(&page->text, "\n");
}

static void start_block(struct page *page)
{
    if (page->format != PAGE_MAN && page->text.count > 0) text_add(&page->text, "\n");
}

void page_heading(struct page *page, int level, const char *title)
{
    start_block(page);
    if (page->format == PAGE_MARKDOWN) text_add(&page->text, level == 1 ? "## " : "### ");
    if (page->format == PAGE_MAN) text_add(&page->text, level == 1 ? ".SH " : ".SS ");
    add_line(page, title);
    if (page->format != PAGE_TEXT) return;
    for (size_t i = 0; title[i]; i++) text_add(&page->text, level == 1 ? "=" : "-");
    text_add(&page->text, "\n");
}

static void add_example(struct page *page, const char *lines)
{
    static const char *const fences[][2] = {[PAGE_TEXT] = {"", ""},
                                            [PAGE_MARKDOWN] = {"```\n", "```\n"},
                                            [PAGE_MAN] = {".IP\n.EX\n", ".EE\n"}};
    text_add(&page->text, "%s", fences[page->format][0]);
    for (; *lines; lines += *lines == '\n') {
        char *line = text_copy_part(lines, strcspn(lines, "\n"));
        if (page->format == PAGE_MAN)
            add_line(page, line + 2);
        else
            text_add(&page->text, "%s\n", page->format == PAGE_TEXT ? line : line + 2);
        lines += strlen(line);
        free(line);
    }
    text_add(&page->text, "%s", fences[page->format][1]);
}

static bool is_example(const char *line)
{
    return strncmp(line, "  ", 2) == 0;
}

/* Up to an empty line, or to where an example starts or ends. */
static size_t block_length(const char *block)
{
    const char *end = strchrnul(block, '\n');
    while (end[0] && end[1] && end[1] != '\n' && is_example(end + 1) == is_example(block))
        end = strchrnul(end + 1, '\n');
    return (size_t)(end - block);
}

void page_prose(struct page *page, const char *prose)
{
    for (; *prose; prose += strspn(prose, "\n")) {
        char *block = text_copy_part(prose, block_length(prose));
        start_block(page);
        if (is_example(block)) {
            add_example(page, block);
        } else {
            if (page->format == PAGE_MAN) text_add(&page->text, ".PP\n");
            add_line(page, block);
        }
        prose += strlen(block);
        free(block);
    }
}

void page_table(struct page *page, const char *const *columns)
{
    page->columns = columns;
    start_block(page);
    if (page->format != PAGE_MARKDOWN) return;
    for (size_t i = 0; columns[i]; i++) text_add(&page->text, "| %s ", columns[i]);
    text_add(&page->text, "|\n");
    for (size_t i = 0; columns[i]; i++) text_add(&page->text, "|---");
    text_add(&page->text, "|\n");
}

static void add_markdown_row(struct page *page, const char *const *cells)
{
    for (size_t i = 0; page->columns[i]; i++) {
        char *cell = text_format(i == 0 ? "`%s`" : "%s", cells[i]);
        text_add(&page->text, "| ");
        add_markdown(&page->text, cell, true);
        text_add(&page->text, " ");
        free(cell);
    }
    text_add(&page->text, "|\n");
}

static void add_definition(struct page *page, const char *words)
{
    if (page->format == PAGE_MAN) {
        add_roff(&page->text, words);
        text_add(&page->text, "\n.br\n");
        return;
    }
    if (column_now(&page->text) + 2 > TERM_WIDTH) text_add(&page->text, "\n");
    add_wrapped(&page->text, words, TERM_WIDTH);
    text_add(&page->text, "\n");
}

/* Wide tables do not fit a terminal, so there the middle columns follow the meaning, by name. */
void page_row(struct page *page, const char *const *cells)
{
    if (page->format == PAGE_MARKDOWN) {
        add_markdown_row(page, cells);
        return;
    }
    char *term = text_format(page->format == PAGE_MAN ? "`%s`\n" : "  %s", cells[0]);
    text_add(&page->text, "%s", page->format == PAGE_MAN ? ".TP\n" : term);
    if (page->format == PAGE_MAN) add_roff(&page->text, term);
    free(term);

    struct text facts = {0};
    size_t column = 1;
    for (; page->columns[column + 1]; column++)
        text_add(&facts, "%s%s: %s.", column > 1 ? " " : "", page->columns[column], cells[column]);
    add_definition(page, cells[column]);
    if (facts.count > 0) add_definition(page, facts.items);
    free(facts.items);
}
