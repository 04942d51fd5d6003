/* printable.h: strangers' text, made safe to show. */
#pragma once

/* A new string of valid UTF-8, in which each character that could move the cursor, colour the
 * terminal or turn the text around has become U+FFFD, and each tab or line end a space. */
char *printable_copy(const char *string);
/* The same, but line feeds stay. */
char *printable_copy_lines(const char *string);
