/* Each command's entry point and --help text. argv[0] is the command's name. */
#pragma once

int stack_main(int argc, char **argv);
extern const char stack_help[];

int report_main(int argc, char **argv);
extern const char report_help[];

int record_main(int argc, char **argv);
extern const char record_help[];

int run_main(int argc, char **argv);
extern const char run_help[];

int lookup_main(int argc, char **argv);
extern const char lookup_help[];
