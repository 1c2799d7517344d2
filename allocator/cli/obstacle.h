/* Says why LD_PRELOAD would have no effect on a program. */
#pragma once

/* `command` is looked up as execvp() would, and a script stands for its interpreter. Gives a phrase such as
 * "is statically linked", or NULL if nothing is seen to be in the way. `*culprit` is set to the file, which
 * the caller frees. */
const char *find_obstacle(const char *command, char **culprit);
