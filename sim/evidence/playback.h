/* playback.h: settled evidence as the observations that a simulation of it would have made. */
#pragma once

#include "sim/evidence/evidence.h"
#include "src/node/sink.h"

/* Closes the sink too. */
void evidence_play(const struct evidence *evidence, struct sink *sink);
