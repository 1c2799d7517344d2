/* The commands that look at a running process. Each takes the arguments from its own name on. */
#pragma once

int command_stats(int argc, char **argv);
int command_map(int argc, char **argv);
int command_profile(int argc, char **argv);
