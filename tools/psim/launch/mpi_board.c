/* A board as rounds of two gathers that do not block: the notes' sizes, then their text. */
#include "src/base/fatal.h"
#include "tools/psim/launch/board.h"

#include <string.h>

struct mpi_board {
    struct board board;
    struct ranks ranks;
    enum { ROUND_NONE, ROUND_SIZES, ROUND_TEXTS } round;
    MPI_Request request;
    char *own; /* An object of this rank's note alone. */
    int own_size;
    int *sizes;
    int *offsets;
    char *texts;
};

static bool has_arrived(struct mpi_board *mpi)
{
    int is_over = 0;
    MPI_Test(&mpi->request, &is_over, MPI_STATUS_IGNORE);
    return is_over;
}

static void gather_sizes(struct mpi_board *mpi, const json_t *own)
{
    free(mpi->own);
    mpi->own = json_dumps(own, JSON_COMPACT);
    ASSERT(mpi->own);
    mpi->own_size = (int)strlen(mpi->own) + 1;
    MPI_Iallgather(&mpi->own_size, 1, MPI_INT, mpi->sizes, 1, MPI_INT, mpi->ranks.comm,
                   &mpi->request);
    mpi->round = ROUND_SIZES;
}

static void gather_texts(struct mpi_board *mpi)
{
    int total = 0;
    for (uint32_t i = 0; i < mpi->ranks.count; total += mpi->sizes[i++]) mpi->offsets[i] = total;
    mpi->texts = memory_resize(mpi->texts, (size_t)total, 1);
    MPI_Iallgatherv(mpi->own, mpi->own_size, MPI_CHAR, mpi->texts, mpi->sizes, mpi->offsets,
                    MPI_CHAR, mpi->ranks.comm, &mpi->request);
    mpi->round = ROUND_TEXTS;
}

static json_t *exchange(struct board *board, const char *topic, const char *key, const json_t *note)
{
    (void)topic;
    struct mpi_board *mpi = OWNER(board, struct mpi_board, board);
    if (mpi->round == ROUND_NONE) {
        json_t *own = json_pack("{so}", key, json_deep_copy(note));
        if (mpi->ranks.count == 1) return own;
        gather_sizes(mpi, own);
        json_decref(own);
    }
    if (mpi->round == ROUND_SIZES && has_arrived(mpi)) gather_texts(mpi);
    if (mpi->round != ROUND_TEXTS || !has_arrived(mpi)) return NULL;
    mpi->round = ROUND_NONE;
    json_t *notes = json_object();
    for (uint32_t i = 0; i < mpi->ranks.count; i++) {
        json_t *one = json_loads(mpi->texts + mpi->offsets[i], 0, NULL);
        json_object_update(notes, one);
        json_decref(one);
    }
    return notes;
}

static void close_board(struct board *board)
{
    struct mpi_board *mpi = OWNER(board, struct mpi_board, board);
    free(mpi->own);
    free(mpi->sizes);
    free(mpi->offsets);
    free(mpi->texts);
    free(mpi);
}

struct board *mpi_board_open(struct ranks ranks)
{
    struct mpi_board *mpi = NEW(struct mpi_board);
    mpi->board = (struct board){exchange, close_board, (ranks.count > 1 ? 10 : 100) * MILLISECOND};
    mpi->ranks = ranks;
    mpi->sizes = NEW_ARRAY(int, ranks.count);
    mpi->offsets = NEW_ARRAY(int, ranks.count);
    return &mpi->board;
}
