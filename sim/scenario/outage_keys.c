#include "sim/scenario/outage_keys.h"

#include "sim/scenario/quantity.h"

#include <math.h>
#include <string.h>

/* "4" or "15%". A share is rounded, and hits at least one. */
static bool parse_pick(struct fault *fault, struct text *why)
{
    const uint32_t nodes = fault->nodes.count;
    char *text = text_copy(fault->pick);
    char *sign = strchr(text, '%');
    uint64_t count = nodes;
    double percent = 0;
    bool is_sound = true;
    if (sign && !sign[1]) {
        *sign = '\0';
        is_sound = parse_number(text_trim(text), &percent, why) &&
                   ((percent > 0 && percent <= 100) ||
                    refuse(why, "a share is more than 0%% and at most 100%%"));
        if (is_sound) count = (uint64_t)MAX(1, round(nodes * percent / 100));
    } else if (!text_equal(text, "all")) {
        is_sound =
            (parse_count(text, &count, why) ||
             refuse(why, "; give a number such as 4, or a share such as 15%%")) &&
            ((count >= 1 && count <= nodes) ||
             refuse(why, "it must be from 1 to the fault's %u node%s", nodes, plural(nodes)));
    }
    free(text);
    fault->picked = (uint32_t)count;
    fault->is_together |= count < nodes;
    return is_sound;
}

/* "d", or "10s" for a history that is played faster or slower. */
static bool parse_unit(struct fault *fault, struct text *why)
{
    if (!fault->history) return refuse(why, "it is for the times in a 'history'");
    fault->unit_ns = time_unit_ns(fault->unit);
    if (fault->unit_ns > 0) return true;
    return (parse_duration(fault->unit, &fault->unit_ns, why) ||
            refuse(why, "; or give a unit, such as s or d")) &&
           (fault->unit_ns > 0 || refuse(why, "it must be more than 0"));
}

void outage_keys_check(const struct document *document, size_t section, struct fault *fault,
                       struct problems *problems)
{
    static const char *const settled_by_history[] = {"every", "for", "restart_after", "together",
                                                     "pick"};
    for (size_t i = 0; i < COUNT_OF(settled_by_history) && fault->history; i++) {
        const struct entry *entry = document_find_in(document, section, settled_by_history[i]);
        if (entry)
            problems_error(problems, document_place(document, entry),
                           "%s: the 'history' says when each node is hit, and for how long",
                           entry->key);
    }
    if (fault->history && fault->at.kind != MOMENT_TIME)
        problems_error(problems,
                       document_place(document, document_find_in(document, section, "at")),
                       "at: a 'history' starts at a time, not at a step");

    struct text why = {0};
    const char *wrong = !parse_pick(fault, &why)                  ? "pick"
                        : fault->unit && !parse_unit(fault, &why) ? "unit"
                                                                  : NULL;
    if (wrong)
        problems_error(problems,
                       document_place(document, document_find_in(document, section, wrong)),
                       "%s: %s", wrong, why.items);
    free(why.items);
}
