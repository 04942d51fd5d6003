#include "sim/evidence/pickle.h"

#include "sim/text/text.h"

enum { STACK_MAX = 10 * 1000 * 1000 };

struct unpickler {
    const unsigned char *next, *end;
    struct datum_arena *arena;
    VECTOR(struct datum) stack;
    VECTOR(struct datum) memo;
    size_t marks[DATUM_DEPTH_MAX];
    size_t mark_count;
    const char *failure;
};

static const char DAMAGED[] = "the pickle is damaged";

static void fail(struct unpickler *self, const char *failure)
{
    if (!self->failure) self->failure = failure;
}

/* NULL if there are not so many. */
static inline const unsigned char *take_bytes(struct unpickler *self, uint64_t count)
{
    if (count > (uint64_t)(self->end - self->next)) {
        fail(self, "the pickle is cut short");
        return NULL;
    }
    self->next += count;
    return self->next - count;
}

/* Little-endian. */
static inline uint64_t take_number(struct unpickler *self, size_t size)
{
    const unsigned char *bytes = take_bytes(self, size);
    uint64_t number = 0;
    for (size_t i = 0; bytes && i < size; i++) number |= (uint64_t)bytes[i] << 8 * i;
    return number;
}

static inline void push(struct unpickler *self, struct datum datum)
{
    if (self->stack.count < STACK_MAX)
        VECTOR_PUSH(self->stack, datum);
    else
        fail(self, "a pickle is limited to 10,000,000 values in one list");
}

static inline void push_integer(struct unpickler *self, int64_t integer)
{
    push(self, (struct datum){DATUM_INTEGER, .integer = integer});
}

/* One that needs more than 64 bits is of no use, and becomes None. */
static void push_long(struct unpickler *self)
{
    const size_t size = take_number(self, 1);
    if (size > sizeof(int64_t)) {
        take_bytes(self, size);
        push(self, (struct datum){DATUM_NONE});
        return;
    }
    const uint64_t sign = size > 0 ? UINT64_C(1) << (8 * size - 1) : 0;
    push_integer(self, (int64_t)((take_number(self, size) ^ sign) - sign));
}

static void push_real(struct unpickler *self)
{
    const uint64_t bits = __builtin_bswap64(take_number(self, sizeof bits));
    struct datum datum = {DATUM_REAL};
    memcpy(&datum.real, &bits, sizeof bits);
    push(self, datum);
}

static inline void push_string(struct unpickler *self, size_t size_bytes)
{
    const uint64_t size = take_number(self, size_bytes);
    const char *string = (const char *)take_bytes(self, size);
    if (string) push(self, (struct datum){DATUM_STRING, (uint32_t)size, .string = string});
}

/* Picklers number what they memoize in order, so the memo never needs a gap. */
static inline void memoize(struct unpickler *self, uint64_t index)
{
    if (self->memo.count == 0 && index == 1) VECTOR_PUSH(self->memo, (struct datum){DATUM_NONE});
    if (self->stack.count == 0 || index > self->memo.count) {
        fail(self, DAMAGED);
        return;
    }
    if (index == self->memo.count) VECTOR_PUSH(self->memo, (struct datum){DATUM_NONE});
    self->memo.items[index] = self->stack.items[self->stack.count - 1];
}

static inline void recall(struct unpickler *self, uint64_t index)
{
    index < self->memo.count ? push(self, self->memo.items[index]) : fail(self, DAMAGED);
}

static void push_mark(struct unpickler *self)
{
    if (self->mark_count < DATUM_DEPTH_MAX)
        self->marks[self->mark_count++] = self->stack.count;
    else
        fail(self, "a pickle is limited to 64 levels of nesting");
}

/* How many values are above the last mark. */
static size_t pop_mark(struct unpickler *self)
{
    if (self->mark_count == 0 || self->marks[self->mark_count - 1] > self->stack.count)
        return SIZE_MAX;
    return self->stack.count - self->marks[--self->mark_count];
}

/* Moves the top `count` values into the list or dictionary below them. */
static void fill(struct unpickler *self, enum datum_type type, size_t count)
{
    if (count >= self->stack.count || (type == DATUM_DICT && count % 2 != 0) ||
        self->stack.items[self->stack.count - count - 1].type != type) {
        fail(self, DAMAGED);
        return;
    }
    self->stack.count -= count;
    const struct datum *items = self->stack.items + self->stack.count;
    datum_append(self->arena, items[-1], items, count);
}

static void make_tuple(struct unpickler *self, size_t count)
{
    if (count > self->stack.count) {
        fail(self, DAMAGED);
        return;
    }
    const struct datum tuple = datum_new_list(self->arena, DATUM_LIST);
    self->stack.count -= count;
    if (count > 0) datum_append(self->arena, tuple, self->stack.items + self->stack.count, count);
    push(self, tuple);
}

/* False for an opcode that is not for plain data. The names are those of Python's pickletools. */
static inline bool perform(struct unpickler *self, unsigned opcode)
{
    switch (opcode) {
    case 0x80: take_bytes(self, 1); break;                                /* PROTO */
    case 0x95: take_bytes(self, 8); break;                                /* FRAME */
    case '(': push_mark(self); break;                                     /* MARK */
    case 'N': push(self, (struct datum){DATUM_NONE}); break;              /* NONE */
    case 0x88: push_integer(self, 1); break;                              /* NEWTRUE */
    case 0x89: push_integer(self, 0); break;                              /* NEWFALSE */
    case 'K': push_integer(self, (int64_t)take_number(self, 1)); break;   /* BININT1 */
    case 'M': push_integer(self, (int64_t)take_number(self, 2)); break;   /* BININT2 */
    case 'J': push_integer(self, (int32_t)take_number(self, 4)); break;   /* BININT */
    case 0x8a: push_long(self); break;                                    /* LONG1 */
    case 'G': push_real(self); break;                                     /* BINFLOAT */
    case 0x8c:                                                            /* SHORT_BINUNICODE */
    case 'C': push_string(self, 1); break;                                /* SHORT_BINBYTES */
    case 'X':                                                             /* BINUNICODE */
    case 'B': push_string(self, 4); break;                                /* BINBYTES */
    case 'q': memoize(self, take_number(self, 1)); break;                 /* BINPUT */
    case 'r': memoize(self, take_number(self, 4)); break;                 /* LONG_BINPUT */
    case 0x94: memoize(self, self->memo.count); break;                    /* MEMOIZE */
    case 'h': recall(self, take_number(self, 1)); break;                  /* BINGET */
    case 'j': recall(self, take_number(self, 4)); break;                  /* LONG_BINGET */
    case '}': push(self, datum_new_list(self->arena, DATUM_DICT)); break; /* EMPTY_DICT */
    case ']': push(self, datum_new_list(self->arena, DATUM_LIST)); break; /* EMPTY_LIST */
    case 'a': fill(self, DATUM_LIST, 1); break;                           /* APPEND */
    case 'e': fill(self, DATUM_LIST, pop_mark(self)); break;              /* APPENDS */
    case 's': fill(self, DATUM_DICT, 2); break;                           /* SETITEM */
    case 'u': fill(self, DATUM_DICT, pop_mark(self)); break;              /* SETITEMS */
    case ')': make_tuple(self, 0); break;                                 /* EMPTY_TUPLE */
    case 0x85:                                                            /* TUPLE1 to TUPLE3 */
    case 0x86:
    case 0x87: make_tuple(self, opcode - 0x84); break;
    case 't': make_tuple(self, pop_mark(self)); break; /* TUPLE */
    default: return false;
    }
    return true;
}

char *pickle_parse(const char *bytes, size_t size, struct datum_arena *arena, struct datum *top)
{
    const unsigned char *start = (const unsigned char *)bytes;
    struct unpickler self = {start, start + size, arena};
    char *why = NULL;
    for (unsigned opcode = 0; !self.failure && (opcode = (unsigned)take_number(&self, 1)) != '.';) {
        if (arena->total + self.memo.count * sizeof(struct datum) > DATUM_BYTES_MAX)
            fail(&self, "a file's data is limited to 1 GB of memory");
        if (self.failure || perform(&self, opcode)) continue;
        why = text_format("byte %td is the opcode 0x%02x, which is not for plain data; psim runs "
                          "nothing that a pickle names",
                          self.next - 1 - start, opcode);
        break;
    }
    if (!why && (self.failure || self.stack.count != 1))
        why = text_format("%s, at byte %td", self.failure ? self.failure : DAMAGED,
                          self.next - start);
    if (!self.failure && self.stack.count == 1) *top = self.stack.items[0];
    free(self.stack.items);
    free(self.memo.items);
    return why;
}
