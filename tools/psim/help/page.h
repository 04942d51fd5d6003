/* page.h: one text for three readers: a terminal, Markdown and man. In all text given here,
 * `backticks` mark what a user types. */
#pragma once

#include "sim/text/text.h"

enum page_format { PAGE_TEXT, PAGE_MARKDOWN, PAGE_MAN };

/* Set `format`, add to it, and free `text.items`. */
struct page {
    enum page_format format;
    struct text text;
    const char *const *columns; /* Of the open table. */
};

/* `level` is 1 or 2. */
void page_heading(struct page *page, int level, const char *title);

/* Paragraphs are parted by an empty line. Lines that start with two spaces are an example, and are
 * kept as they are. */
void page_prose(struct page *page, const char *prose);

/* `columns` ends with NULL, and outlives the rows. The first column holds what a user types, with
 * no backticks, and the last what it means. */
void page_table(struct page *page, const char *const *columns);
void page_row(struct page *page, const char *const *cells);

#define PAGE_ROW(page, ...) page_row((page), (const char *const[]){__VA_ARGS__})
