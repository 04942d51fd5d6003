#include "tools/psim/sweep/grid.h"

#include "sim/scenario/quantity.h"

#include <string.h>
#include <strings.h>

/* For these, 10..20 is one value. */
static bool takes_ranges_itself(const char *key)
{
    return text_equal(key, "heter.profile") || strncasecmp(key, "expect.", strlen("expect.")) == 0;
}

static bool read_values(struct axis *axis, char *list, struct text *why)
{
    for (char *rest = list; rest;) {
        char *item = text_split(&rest, ',');
        const char *value = text_unquote(item);
        if (!*value) return refuse(why, "a value in the list is empty");
        if (value != item || takes_ranges_itself(axis->key))
            VECTOR_PUSH(axis->values.list, text_copy(value));
        else if (!range_expand(value, &axis->values, why))
            return false;
    }
    return true;
}

static bool fits(const struct grid *grid, const struct axis *axis, struct text *why)
{
    if (text_equal(axis->key, "run.seed"))
        return refuse(why, "every arm runs the same seeds; choose them with --seed and --seeds");
    for (size_t i = 0; i < grid->axes.count; i++)
        if (text_equal(grid->axes.items[i].key, axis->key))
            return refuse(why, "%s is varied twice; put all its values in one list", axis->key);
    return grid_arms(grid) * axis->values.list.count <= ARMS_MAX ||
           refuse(why, "a sweep is limited to %d arms", ARMS_MAX);
}

static void free_axis(struct axis *axis)
{
    for (size_t i = 0; i < axis->values.list.count; i++) free(axis->values.list.items[i]);
    free(axis->values.list.items);
    free(axis->key);
}

void grid_add_axis(struct grid *grid, const char *assignment, struct problems *problems)
{
    char *copy = text_copy(assignment);
    char *list = copy;
    struct axis axis = {.key = text_copy(text_trim(strsep(&list, "=")))};
    struct text why = {0};
    if (!list || !strchr(axis.key, '.')) refuse(&why, "expected section.key=a,b,c");
    if (why.count == 0 && read_values(&axis, list, &why) && fits(grid, &axis, &why)) {
        VECTOR_PUSH(grid->axes, axis);
    } else {
        char *option = text_format("--vary %s", assignment);
        problems_error(problems, (struct place){option, 0}, "%s", why.items);
        free(option);
        free_axis(&axis);
    }
    free(why.items);
    free(copy);
}

void grid_free(struct grid *grid)
{
    for (size_t i = 0; i < grid->axes.count; i++) free_axis(&grid->axes.items[i]);
    free(grid->axes.items);
}

size_t grid_arms(const struct grid *grid)
{
    size_t arms = 1;
    for (size_t i = 0; i < grid->axes.count; i++) arms *= grid->axes.items[i].values.list.count;
    return arms;
}

const char *grid_value(const struct grid *grid, size_t arm, size_t axis)
{
    for (size_t later = axis + 1; later < grid->axes.count; later++)
        arm /= grid->axes.items[later].values.list.count;
    const struct values *values = &grid->axes.items[axis].values;
    return values->list.items[arm % values->list.count];
}

char *grid_setting(const struct grid *grid, size_t arm, size_t axis)
{
    return text_format("%s=%s", grid->axes.items[axis].key, grid_value(grid, arm, axis));
}

struct document *grid_apply(const struct grid *grid, size_t arm, const struct document *document,
                            struct problems *problems)
{
    struct document *copy = document_clone(document);
    for (size_t axis = 0; axis < grid->axes.count; axis++) {
        char *setting = grid_setting(grid, arm, axis);
        document_override(copy, "--vary", setting, problems);
        free(setting);
    }
    return copy;
}
