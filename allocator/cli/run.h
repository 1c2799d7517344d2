/* `buddyheap run`: becomes the program, so its signals, exit status and process id need no passing on. */
#pragma once

int command_run(int argc, char **argv);
