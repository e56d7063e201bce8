/* The commands of slabd. Each takes the arguments from its own name on, and returns the exit code.
 */
#pragma once

int serve_main(int argc, char **argv);
int verify_main(int argc, char **argv);
int backup_main(int argc, char **argv);
int demo_main(int argc, char **argv);
