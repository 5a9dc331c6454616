/* The stand-in's view of its directory: the file `scenario`, and the log `calls`. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include <stdbool.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, at, at + 1)))
#pragma GCC visibility push(hidden)

/* Reads the scenario afresh for this thread, and logs the call if the log exists.
 * `gpu` is -1 for a call that is about no device. */
void begin_call(const char *function, int gpu);

/* Opens a file of the directory. */
int open_file(const char *name, int flags);

/* Makes the file `next`, if there is one, the scenario. */
void play_next(void);

/* Whether the directory has a file of this name. */
bool file_exists(const char *name);

/* The value of a key, or NULL. It lasts until this thread's next call to either function. */
const char *text(const char *key, ...) PRINTF_LIKE(1);
unsigned long long number(unsigned long long fallback, const char *key, ...) PRINTF_LIKE(2);

#pragma GCC visibility pop
#endif
