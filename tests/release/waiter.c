/* Lets anyone trace it, says so with a line, and waits for the end of its input. */
#include <sys/prctl.h>
#include <unistd.h>

int main(void)
{
    char byte;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    return write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &byte, 1) != 0;
}
