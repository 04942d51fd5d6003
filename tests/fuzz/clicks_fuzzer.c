#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const formats[] = {"multislot", "id_slot", "libffm", "slots", "csv"};
    if (size > 0) fuzz_corpus(formats[bytes[0] % 5], bytes + 1, size - 1);
    return 0;
}
