/* Completion for shells, from the tables of commands and keys. */
#include "tools/psim/help/topics.h"

static void add_flags(struct text *text, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag && flag->name; flag++)
        text_add(text, " %s", flag->name);
}

/* Sets `choices` for the word after `$previous` of `$command`; to none where a file fits. */
static void add_choices(struct text *text)
{
    text_add(text, "    local choices= command_names='");
    for (const struct command *const *command = COMMANDS; *command; command++)
        text_add(text, "%s%s", command > COMMANDS ? " " : "", (*command)->name);
    text_add(text, "'\n    case $previous in\n    --set | --vary) choices='");
    for (const struct key *key = KEYS; key->name; key++)
        if (!section_kind_find(key->section)->name)
            text_add(text, " %s.%s=", key->section, key->name);
    text_add(text, "' ;;\n    help) choices=\"$command_names");
    for (const struct section_kind *section = SECTION_KINDS; section->type; section++)
        text_add(text, " %s", section->type);
    for (size_t i = 0; help_chapter_name(i); i++) text_add(text, " %s", help_chapter_name(i));
    text_add(text, "\" ;;\n    esac\n    [ \"$position\" = 1 ] && choices=$command_names\n"
                   "    case $current in -*)\n        case $command in\n");
    for (const struct command *const *next = COMMANDS + 1;; next++) {
        /* The first command is the one that may be left out, so it comes last, for any word. */
        const struct command *command = *next ? *next : COMMANDS[0];
        text_add(text, "        %s) choices='--help", *next ? command->name : "*");
        add_flags(text, command->flags);
        if (command->reads_scenarios) add_flags(text, SCENARIO_FLAGS);
        text_add(text, "' ;;\n");
        if (!*next) break;
    }
    text_add(text, "        esac ;;\n    esac\n");
}

void describe_bash_completion(struct page *page)
{
    text_add(
        &page->text,
        "# Completion of psim for bash.\n_psim() {\n"
        "    local command=${COMP_WORDS[1]} position=$COMP_CWORD\n"
        "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n");
    add_choices(&page->text);
    text_add(
        &page->text,
        "    mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$current\")\n"
        "    case ${COMPREPLY[0]-} in *=) compopt -o nospace 2>/dev/null ;; esac\n"
        "    [ \"$position\" = 1 ] && compopt -o filenames 2>/dev/null &&\n"
        "        mapfile -t -O \"${#COMPREPLY[@]}\" COMPREPLY < <(compgen -f -- \"$current\")\n"
        "    return 0\n}\ncomplete -o default -F _psim psim\n");
}

void describe_zsh_completion(struct page *page)
{
    text_add(&page->text, "#compdef psim\n_psim() {\n"
                          "    local command=$words[2] position=$((CURRENT - 1))\n"
                          "    local current=$words[CURRENT] previous=$words[CURRENT-1]\n");
    add_choices(&page->text);
    text_add(&page->text, "    case $choices in\n"
                          "    *=) compadd -S '' -- ${=choices} ;;\n"
                          "    *) compadd -- ${=choices} ;;\n    esac\n"
                          "    if [ -z \"$choices\" ] || [ \"$position\" = 1 ]; then _files; fi\n"
                          "}\n_psim \"$@\"\n");
}
