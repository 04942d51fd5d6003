/* interrupt.h: Ctrl-C and SIGTERM as a request to stop in good order. */
#pragma once

#include <stdbool.h>

/* Call it on every rank: mpirun kills all as soon as one dies of the signal. It leaves them a
 * second at most, so finish quickly. A signal that comes over a second after the first one ends
 * the process. */
void interrupt_catch(void);

/* Whether a signal has come to this rank. Fits `should_stop` in struct run_options. */
bool interrupt_should_stop(void *unused);
