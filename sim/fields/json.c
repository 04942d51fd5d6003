#include "sim/fields/json.h"

#include "sim/text/encoding.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

json_t *json_figure(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_time(int64_t ns)
{
    return ns == NEVER ? json_null() : json_real(time_seconds(ns));
}

json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)count);
}

json_t *json_digest(uint64_t digest)
{
    return json_sprintf("%016" PRIx64, digest);
}

json_t *json_text(const char *text)
{
    json_t *string = json_string(text);
    if (string) return string;
    char *mended = encoding_mend(text_copy(text));
    string = json_string(mended);
    free(mended);
    return string;
}

json_t *json_owned_text(char *text)
{
    json_t *string = json_text(text);
    free(text);
    return string;
}

json_t *json_node(const struct cluster *cluster, uint32_t node)
{
    return node == NO_NODE ? json_null() : json_string_nocheck(node_label(cluster, node).text);
}

json_t *json_nodes(const struct cluster *cluster, const struct node_set *set, uint32_t most)
{
    json_t *list = json_array();
    FOR_EACH_NODE (node, set) {
        if (json_array_size(list) == most) break;
        json_array_append_new(list, json_node(cluster, node));
    }
    return list;
}

static const json_t *find(const json_t *json, const char *path)
{
    char *copy = text_copy(path);
    for (char *rest = copy; rest && json;) {
        const char *step = strsep(&rest, ".");
        json = json_is_array(json) ? json_array_get(json, strtoul(step, NULL, 10))
                                   : json_object_get(json, step);
    }
    free(copy);
    return json;
}

double json_number_at(const json_t *object, const char *path)
{
    return json_number_value(find(object, path));
}

int64_t json_time_at(const json_t *object, const char *path)
{
    const json_t *seconds = find(object, path);
    return json_is_number(seconds) ? time_from_double(json_number_value(seconds) * (double)SECOND)
                                   : -1;
}

const char *json_text_at(const json_t *object, const char *path)
{
    const char *text = json_string_value(find(object, path));
    return text ? text : "";
}

char *json_print(const json_t *value)
{
    char *text = json_dumps(value, JSON_INDENT(2) | JSON_REAL_PRECISION(15) | JSON_ENCODE_ANY);
    if (!text) fatal_environment("out of memory");
    return text;
}

void json_put_line(json_t *value)
{
    char *text = json_print(value);
    puts(text);
    free(text);
    json_decref(value);
}
