#include "sim/program/parting.h"
#include "src/collective/combination.h"
#include "src/collective/key_store.h"
#include "src/collective/reduction.h"
#include "tests/unit/harness.h"

#include <string.h>

static uint16_t reduce_halves(enum element_type type, enum reduction reduction, uint16_t a,
                              uint16_t b)
{
    uint16_t total = 0;
    reduce_terms(reduction, type, &total, (const char *[]){(char *)&a, (char *)&b}, 2, sizeof a);
    return total;
}

TEST(halves_round_as_ieee_754_has_it)
{
    enum { ONE = 0x3C00, HALF_AN_ULP = 0x1000, LARGEST = 0x7BFF, INFINITE = 0x7C00 };
    CU_ASSERT(reduce_halves(ELEMENT_FLOAT16, REDUCE_SUM, ONE, HALF_AN_ULP) == ONE);
    CU_ASSERT(reduce_halves(ELEMENT_FLOAT16, REDUCE_SUM, ONE + 1, HALF_AN_ULP) == ONE + 2);
    CU_ASSERT(reduce_halves(ELEMENT_FLOAT16, REDUCE_SUM, LARGEST, LARGEST) == INFINITE);
    CU_ASSERT(reduce_halves(ELEMENT_FLOAT16, REDUCE_AVG, 1, 2) == 2);
    CU_ASSERT(reduce_halves(ELEMENT_BFLOAT16, REDUCE_SUM, 0x3F81, 0x3B80) == 0x3F82);
    bool keeps_all = true;
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++)
        keeps_all &= (bits & 0x7FFF) > INFINITE ||
                     reduce_halves(ELEMENT_FLOAT16, REDUCE_PRODUCT, (uint16_t)bits, ONE) == bits;
    CU_ASSERT(keeps_all);
}

TEST(a_sum_runs_in_rank_order_and_costs_a_ring)
{
    /* Each other order but that of the first two gives 0. */
    const float terms[] = {1e30F, -1e30F, 1};
    struct payload *given[3];
    struct share shares[3];
    for (uint32_t place = 0; place < 3; place++) {
        given[place] = call_data_copy(&terms[place], sizeof(float));
        call_data_set_header(given[place], &(struct call_header){.bytes = 3000,
                                                                 .members = 3,
                                                                 .place = place,
                                                                 .element_type = ELEMENT_FLOAT32});
    }
    combine(OP_ALL_REDUCE, given, 3, NULL, shares);
    for (uint32_t place = 0; place < 3; place++) {
        float total = 0;
        memcpy(&total, payload_text(shares[place].data), sizeof total);
        CU_ASSERT(total == 1 && shares[place].wire_bytes == 4000);
        payload_release(shares[place].data);
        payload_release(given[place]);
    }
}

/* Each character of `parts` is a part. A NULL `answer` is a wait. */
static bool store_answers(struct key_store *store, enum store_verb verb, const char *parts,
                          const char *answer)
{
    struct payload *request = call_data_new((uint64_t[]){1, 1, 1, 1}, (uint32_t)strlen(parts));
    memcpy(payload_text(request), parts, call_data_size(request));
    call_data_set_header(request, &(struct call_header){.verb = (uint8_t)verb});
    struct payload *found = key_store_apply(store, request);
    const bool is_right = found ? answer && call_data_size(found) == strlen(answer) &&
                                      memcmp(payload_text(found), answer, strlen(answer)) == 0
                                : !answer;
    payload_release(found);
    payload_release(request);
    return is_right;
}

TEST(stores_keep_their_keys_apart)
{
    struct key_store store = {0};
    CU_ASSERT(store_answers(&store, STORE_GET, "Ak", NULL));
    CU_ASSERT(store_answers(&store, STORE_ADD, "Ak7", "7"));
    CU_ASSERT(store_answers(&store, STORE_ADD, "Ak5", "12"));
    CU_ASSERT(store_answers(&store, STORE_GET, "Bk", NULL));
    CU_ASSERT(store_answers(&store, STORE_WAIT, "Akj", NULL));
    CU_ASSERT(store_answers(&store, STORE_COMPARE_SET, "Ak12", "12"));
    CU_ASSERT(store_answers(&store, STORE_DELETE, "Ak", "1"));
    CU_ASSERT(store_answers(&store, STORE_COUNT, "A", "0"));
    key_store_free(&store);
}

/* A path is pairs of characters: a visit's key, which is its line too, and its history. */
static uint32_t parted_at(const char *first, const char *second)
{
    struct line_trace traces[2] = {{0}, {1}};
    for (size_t i = 0; i < 2; i++)
        for (const char *at = i ? second : first; *at; at += 2)
            VECTOR_PUSH(traces[i].visits,
                        (struct visit){(uint8_t)at[0], (uint8_t)at[1], .line = (uint8_t)at[0]});
    const struct parting parting = parting_find(traces);
    const uint32_t line = parting.at ? parting.at->line : 0;
    line_trace_free(&traces[0]);
    line_trace_free(&traces[1]);
    return line;
}

TEST(only_the_branch_after_which_ranks_stay_out_of_step_counts)
{
    /* One logs at b. At c one skips the call at d, and both come to e. */
    CU_ASSERT(parted_at("a0b0c0e0f1", "a0c0d0e1f2") == 'c');
    /* One calls early and the other late, and they are in step again at e. */
    CU_ASSERT(parted_at("a0b0c1e1f1", "a0c0d0e1g1") == 'e');
    /* They disagree within one statement. */
    CU_ASSERT(parted_at("a0b0c0", "a0c0") == 0);
}
