#include "tools/psim/cli/options.h"

#include <getopt.h>
#include <string.h>

/* What getopt returns beside '?' and ':'. Flags count from FIRST_FLAG. */
enum { OPERAND = 1, FIRST_FLAG = 256 };

struct flag_index {
    VECTOR(const struct flag *) flags;
    VECTOR(struct option) options;
};

static struct flag_index index_flags(const struct option_syntax *syntax)
{
    struct flag_index index = {0};
    for (size_t i = 0; i < FLAG_TABLES_MAX; i++)
        for (const struct flag *flag = syntax->tables[i]; flag && flag->name; flag++) {
            VECTOR_PUSH(index.options,
                        (struct option){flag->name + strspn(flag->name, "-"),
                                        flag->value ? required_argument : no_argument, NULL,
                                        FIRST_FLAG + (int)index.flags.count});
            VECTOR_PUSH(index.flags, flag);
        }
    VECTOR_PUSH(index.options, (struct option){0});
    return index;
}

static bool is_spelling(const struct flag *flag, const char *name)
{
    return strncmp(flag->name, name, flag->may_be_shortened ? strlen(name) : SIZE_MAX) == 0;
}

static void refuse_unknown(const struct option_syntax *syntax, const struct flag_index *index,
                           const char *name, struct problems *problems)
{
    if (syntax->refuse && syntax->refuse(name, problems)) return;
    struct nearest nearest = {.wrong = name};
    for (size_t i = 0; i < index->flags.count; i++)
        if (index->flags.items[i]->meaning) nearest_offer(&nearest, index->flags.items[i]->name);
    if (nearest.best)
        problems_error(problems, (struct place){0}, "%s has no option %s; did you mean %s?",
                       syntax->command, name, nearest.best);
    else
        problems_error(problems, (struct place){0}, "%s has no option %s; see `psim help %s`",
                       syntax->command, name, syntax->command);
}

/* `found` is what getopt made of `word`. False after an error. */
static bool take_option(const struct option_syntax *syntax, const struct flag_index *index,
                        const char *word, int found, struct option_uses *uses,
                        struct problems *problems)
{
    const int number = (found >= FIRST_FLAG ? found : optopt) - FIRST_FLAG;
    const struct flag *flag =
        number >= 0 && (size_t)number < index->flags.count ? index->flags.items[number] : NULL;
    char *name = text_copy_part(word, strcspn(word, "="));
    const size_t errors = problems->error_count;
    if (!flag || !is_spelling(flag, name))
        refuse_unknown(syntax, index, name, problems);
    else if (found == ':')
        problems_error(problems, (struct place){0}, "%s needs a value: %s %s", name, name,
                       flag->value);
    else if (found == '?')
        problems_error(problems, (struct place){0}, "%s takes no value", name);
    else
        VECTOR_PUSH(*uses, (struct option_use){flag->name, optarg ? optarg : ""});
    free(name);
    return problems->error_count == errors;
}

char **options_parse(const struct option_syntax *syntax, char **words, struct option_uses *uses,
                     struct word_list *operands, struct problems *problems)
{
    VECTOR(char *) arguments = {0};
    VECTOR_PUSH(arguments, "psim");
    for (char **word = words; *word; word++) VECTOR_PUSH(arguments, *word);
    struct flag_index index = index_flags(syntax);

    /* Every flag is a long one, -o too. 0 has getopt start afresh. */
    optind = 0;
    for (int at = 1;; at = optind) {
        const int found = getopt_long_only((int)arguments.count, arguments.items,
                                           operands ? "-:" : "+:", index.options.items, NULL);
        if (found == -1) break;
        if (found == OPERAND && operands)
            VECTOR_PUSH(*operands, optarg);
        else if (!take_option(syntax, &index, arguments.items[at], found, uses, problems) &&
                 !operands)
            break;
    }
    free(index.flags.items);
    free(index.options.items);
    free(arguments.items);
    return words + optind - 1;
}
