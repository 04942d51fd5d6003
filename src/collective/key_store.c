#include "src/collective/key_store.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { KEYS_NAMED = 6, KEY_SHOWN_MAX = 100 };

const char *const STORE_VERB_NAMES[] = {"set",   "append", "add", "compare_set", "delete",
                                        "check", "count",  "get", "wait"};

struct store_part {
    const char *bytes;
    size_t size;
};

static struct store_part part_of(const struct payload *request, uint32_t index)
{
    struct store_part part = {payload_text(request), 0};
    for (uint32_t i = 0; i <= index && index < call_data_parts(request); i++) {
        part.bytes += part.size;
        part.size = call_data_sizes(request)[i];
    }
    return part;
}

static struct store_part whole_of(const struct payload *data)
{
    return data ? (struct store_part){payload_text(data), call_data_size(data)}
                : (struct store_part){"", 0};
}

static uint64_t hash_of(struct store_part part, uint64_t seed)
{
    struct payload *copy = call_data_copy(part.bytes, part.size);
    call_data_set_header(copy, &(struct call_header){.group = seed});
    const uint64_t hash = definition_id(copy);
    payload_release(copy);
    return hash;
}

static uint64_t space_of(const struct payload *request)
{
    return hash_of(part_of(request, 0), 0);
}

static struct payload *value_at(const struct key_store *store, const struct payload *request,
                                uint32_t index)
{
    const int64_t number =
        id_map_get(&store->numbers, hash_of(part_of(request, index), space_of(request)));
    return number ? store->entries.items[number - 1].value : NULL;
}

/* Takes over `value`. */
static void put(struct key_store *store, const struct payload *request, struct payload *value)
{
    const struct store_part key = part_of(request, 1);
    int64_t *number = id_map_at(&store->numbers, hash_of(key, space_of(request)));
    if (*number == 0) {
        VECTOR_PUSH(store->entries,
                    (struct store_entry){space_of(request), call_data_copy(key.bytes, key.size)});
        *number = (int64_t)store->entries.count;
    }
    payload_replace(&store->entries.items[*number - 1].value, value);
}

static struct payload *joined(struct store_part first, struct store_part second)
{
    struct payload *both = call_data_new(&(uint64_t){first.size + second.size}, 1);
    memcpy(payload_text(both), first.bytes, first.size);
    memcpy(payload_text(both) + first.size, second.bytes, second.size);
    return both;
}

static uint64_t number_in(struct store_part part)
{
    char text[24] = {0};
    memcpy(text, part.bytes, MIN(part.size, sizeof text - 1));
    return (uint64_t)strtoll(text, NULL, 10);
}

static struct payload *decimal(uint64_t number)
{
    char text[24];
    return call_data_copy(text, (size_t)snprintf(text, sizeof text, "%" PRId64, (int64_t)number));
}

static bool has_all(const struct key_store *store, const struct payload *request)
{
    for (uint32_t i = 1; i < call_data_parts(request); i++)
        if (!value_at(store, request, i)) return false;
    return true;
}

static uint64_t count_keys(const struct key_store *store, uint64_t space)
{
    uint64_t count = 0;
    for (size_t i = 0; i < store->entries.count; i++)
        count += store->entries.items[i].space == space && store->entries.items[i].value;
    return count;
}

struct payload *key_store_apply(struct key_store *store, const struct payload *request)
{
    struct payload *value = value_at(store, request, 1);
    const struct store_part old = whole_of(value);
    const struct store_part given = part_of(request, 2);
    const bool was_there = value != NULL;
    switch ((enum store_verb)call_data_header(request).verb) {
    case STORE_SET: put(store, request, call_data_copy(given.bytes, given.size)); return decimal(1);
    case STORE_APPEND: put(store, request, joined(old, given)); return decimal(1);
    case STORE_ADD: put(store, request, decimal(number_in(old) + number_in(given))); break;
    case STORE_COMPARE_SET:
        if (old.size == given.size && memcmp(old.bytes, given.bytes, old.size) == 0)
            put(store, request, joined(part_of(request, 3), whole_of(NULL)));
        else if (!value)
            return call_data_copy(given.bytes, given.size);
        break;
    case STORE_DELETE: put(store, request, NULL); return decimal(was_there);
    case STORE_CHECK: return decimal(has_all(store, request));
    case STORE_COUNT: return decimal(count_keys(store, space_of(request)));
    case STORE_WAIT: return has_all(store, request) ? decimal(1) : NULL;
    default: break;
    }
    return payload_retain(value_at(store, request, 1));
}

struct key_listing {
    char text[2 * KEYS_NAMED * (KEY_SHOWN_MAX + 2) + 100];
    size_t length;
    unsigned keys;
};

static void add_words(struct key_listing *listing, const char *words, size_t size)
{
    memcpy(listing->text + listing->length, words, size);
    listing->length += size;
}

/* Without the name of its group, which PyTorch puts before it as in "default_pg/0//". */
static void add_key(struct key_listing *listing, struct store_part key)
{
    const char *slashes = memmem(key.bytes, key.size, "//", 2);
    if (slashes)
        key = (struct store_part){slashes + 2, key.size - (size_t)(slashes + 2 - key.bytes)};
    if (listing->keys == KEYS_NAMED) add_words(listing, " and more", strlen(" and more"));
    if (listing->keys++ >= KEYS_NAMED) return;
    if (listing->keys > 1) add_words(listing, ", ", 2);
    add_words(listing, key.bytes, strnlen(key.bytes, MIN(key.size, KEY_SHOWN_MAX)));
}

struct payload *key_store_explain(const struct key_store *store, const struct payload *request)
{
    struct key_listing listing = {0};
    add_words(&listing, "keys nobody set: ", strlen("keys nobody set: "));
    for (uint32_t i = 1; i < call_data_parts(request); i++)
        if (!value_at(store, request, i)) add_key(&listing, part_of(request, i));
    add_words(&listing, "; set: ", strlen("; set: "));
    listing.keys = 0;
    const uint64_t space = space_of(request);
    for (size_t i = store->entries.count; i-- > 0 && listing.keys <= KEYS_NAMED;) {
        const struct store_entry *entry = &store->entries.items[i];
        if (entry->space == space && entry->value) add_key(&listing, whole_of(entry->key));
    }
    if (listing.keys == 0) add_words(&listing, "none", strlen("none"));
    return call_data_copy(listing.text, listing.length + 1);
}

void key_store_free(struct key_store *store)
{
    for (size_t i = 0; i < store->entries.count; i++) {
        payload_release(store->entries.items[i].key);
        payload_release(store->entries.items[i].value);
    }
    free(store->entries.items);
    id_map_free(&store->numbers);
}
