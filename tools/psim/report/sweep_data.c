#include "tools/psim/report/report.h"

#include <string.h>

static bool is_list_of(json_t *list, bool (*is_item)(json_t *item))
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!is_item(json_array_get(list, i))) return false;
    return json_is_array(list);
}

static bool is_text(json_t *item)
{
    return json_is_string(item);
}

static bool is_varied_key(json_t *item)
{
    return is_text(json_object_get(item, "key")) &&
           is_list_of(json_object_get(item, "values"), is_text);
}

static bool is_metric(json_t *item)
{
    return json_unpack_ex(item, NULL, JSON_VALIDATE_ONLY, "{ss ss}", "name", "label") == 0;
}

static bool is_arm(json_t *item)
{
    return json_unpack_ex(item, NULL, JSON_VALIDATE_ONLY, "{si s{} s{} s{}}", "runs", "settings",
                          "shares", "metrics") == 0;
}

/* Whether it has what the page relies on. */
static bool is_sweep(json_t *sweep)
{
    return json_unpack_ex(sweep, NULL, JSON_VALIDATE_ONLY, "{ss si sF}", "scenario", "seeds",
                          "confidence") == 0 &&
           is_list_of(json_object_get(sweep, "vary"), is_varied_key) &&
           is_list_of(json_object_get(sweep, "metrics"), is_metric) &&
           is_list_of(json_object_get(sweep, "arms"), is_arm);
}

json_t *report_sweep(const char *path, const char *name, struct problems *problems)
{
    json_error_t error;
    json_t *sweep = json_load_file(path, 0, &error);
    if (is_sweep(sweep)) return json_pack("{so so}", "name", json_text(name), "results", sweep);
    if (!sweep)
        problems_error(problems, (struct place){path, (uint64_t)MAX(0, error.line)},
                       "is not valid JSON: %s", error.text);
    else
        problems_error(problems, (struct place){path, 0},
                       "is not what `psim sweep --json` prints%s",
                       json_object_get(sweep, "digest")
                           ? "; to report on one run, give its record, the .h5 file"
                           : "");
    json_decref(sweep);
    return NULL;
}
