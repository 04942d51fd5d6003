#include "sim/program/parting.h"

#include "src/base/id_map.h"

static const struct visit *after(const struct line_trace *trace, const struct visit *visit)
{
    return visit + 1 < trace->visits.items + trace->visits.count ? visit + 1 : NULL;
}

struct parting parting_find(const struct line_trace traces[2])
{
    struct id_map numbers = {0};
    for (size_t i = 0; i < traces[1].visits.count; i++)
        *id_map_at(&numbers, traces[1].visits.items[i].key) = (int64_t)i + 1;
    struct parting parting = {0};
    for (size_t i = traces[0].visits.count; !parting.at && i-- > 0;) {
        const struct visit *own = &traces[0].visits.items[i];
        const int64_t number = id_map_get(&numbers, own->key);
        const struct visit *other = number ? &traces[1].visits.items[number - 1] : NULL;
        if (other && other->history == own->history)
            parting = (struct parting){own, {after(&traces[0], own), after(&traces[1], other)}};
    }
    id_map_free(&numbers);
    const struct visit *const *next = parting.next;
    const bool is_branch = next[0] && next[1] && next[0]->key != next[1]->key;
    return is_branch ? parting : (struct parting){0};
}

const char *visit_file(const struct line_trace *trace, const struct visit *visit)
{
    const char *name = json_string_value(json_array_get(trace->files, visit->file));
    return name ? name : "";
}

void line_trace_free(struct line_trace *trace)
{
    free(trace->visits.items);
    json_decref(trace->files);
}
