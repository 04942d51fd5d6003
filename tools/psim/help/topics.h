/* topics.h: what help can say. The terminal, the reference pages and the man page share it. */
#pragma once

#include "sim/scenario/keys.h"
#include "tools/psim/cli/command.h"
#include "tools/psim/help/page.h"

/* command_topics.c */
void describe_overview(struct page *page);
void describe_command(struct page *page, const struct command *command);
void describe_all_commands(struct page *page);

/* scenario_topics.c */
void describe_values(struct page *page);
void describe_section(struct page *page, const struct section_kind *section);
void describe_scenario_files(struct page *page);

/* limits_topics.c */
void describe_limits(struct page *page);

/* summary_topics.c */
void describe_summary(struct page *page);

/* completion_topics.c */
void describe_bash_completion(struct page *page);
void describe_zsh_completion(struct page *page);

/* help_command.c. The topics that are neither a command nor a section; NULL after the last. */
const char *help_chapter_name(size_t index);

/* The answer to `psim COMMAND --help`. */
void help_print_command(const struct command *command);
