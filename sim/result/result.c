#include "sim/result/result.h"

#include <string.h>

struct result *result_new(void)
{
    return FIELDS_NEW(struct result, RESULT_FIELDS);
}

void result_destroy(struct result *result)
{
    if (result) fields_free(RESULT_FIELDS, result);
    free(result);
}

struct value result_value(const struct result *result)
{
    static const struct field whole = {"", FIELD_STRUCT,
                                       WITH_MEMBERS(struct result, RESULT_FIELDS)};
    return (struct value){&whole, result, &result->cluster};
}

json_t *result_to_json(const struct result *result)
{
    return value_to_json(result_value(result));
}

struct result *result_from_json(const json_t *json, const struct cluster *cluster)
{
    struct result *result = result_new();
    fields_from_json(RESULT_FIELDS, result, json, cluster);
    result->cluster = *cluster;
    return result;
}

const char *cost_fault_name(const char *what)
{
    static const char prefix[] = "fault ";
    return what && strncmp(what, prefix, strlen(prefix)) == 0 ? what + strlen(prefix) : NULL;
}
