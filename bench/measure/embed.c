/* embed LIBPYTHON PYTHON [ARG...]: runs Python from a library that dlopen loads, as hosts of
 * plugins do. */
#include "job.h"

int main(int argc, char **argv)
{
    if (argc < 3)
        job_fail("%s is run by unspool-bench", argv[0]);
    int (*run)(int argc, char **argv) = job_symbol(argv[1], "Py_BytesMain");
    return run(argc - 2, argv + 2);
}
