#include <errno.h>
#include <unspool.h>

/* strerror is not safe anywhere, so the errors that our calls can give have their own words. */
const char *unspool_error_text(int error)
{
    switch (error < 0 ? -(long)error : error) {
    case 0:
        return "no error";
    case UNSPOOL_ENOTELF:
        return "not an ELF file, or a damaged one";
    case UNSPOOL_EFOREIGN:
        return "for another kind of machine";
    case UNSPOOL_ENOTCORE:
        return "not a core file";
    case UNSPOOL_EBUILDID:
        return "the file has another build-id";
    case UNSPOOL_ECUTOFF:
        return "the core file is cut off";
    case UNSPOOL_ENOLINES:
        return "no debug information";
    case UNSPOOL_EDWARF:
        return "the debug information is damaged";
    case UNSPOOL_ENOPART:
        return "a part of the debug information (a .dwo, .dwp or dwz file) is missing";
    case UNSPOOL_ENOZLIB:
        return "compressed debug information needs zlib (libz.so.1), which is not loaded";
    case UNSPOOL_ENOZSTD:
        return "compressed debug information needs libzstd.so.1, which is not loaded";
    case UNSPOOL_ENOLZMA:
        return "compressed symbols need liblzma.so.5, which is not loaded";
    case EBADF:
        return "bad file descriptor";
    case EPIPE:
        return "broken pipe";
    case ENOSPC:
        return "no space left on the device";
    case ESTALE:
        return "the file has changed";
    case ERANGE:
        return "the mapping shows no segment of the file";
    case ENOENT:
        return "no such file or entry";
    case ESRCH:
        return "no such process";
    case EBUSY:
        return "the thread has another tracer";
    case ETIMEDOUT:
        return "the thread does not stop";
    case EINPROGRESS:
        return "a stop would disturb the thread's system call";
    case EPERM:
    case EACCES:
        return "permission denied";
    case ENOMEM:
        return "out of memory";
    case EINVAL:
        return "invalid argument";
    case EEXIST:
        return "already present";
    case EFAULT:
        return "unreadable memory";
    case EIO:
        return "input/output error";
    case EMFILE:
    case ENFILE:
        return "too many open files";
    case ENOTDIR:
        return "part of the path is not a directory";
    case ELOOP:
        return "too many symbolic links";
    case ENAMETOOLONG:
        return "the path is too long";
    case EAGAIN:
    case EINTR:
        return "temporarily unavailable";
    default:
        return "unknown error";
    }
}
