/* Built with libgcc or libstdc++ inside it, this has an unwinder of its own. */
namespace
{
struct Cleanup {
    int *count;
    ~Cleanup()
    {
        ++*count;
    }
};
} // namespace

extern "C" void through(void (*callee)(), int *cleanups)
{
    const Cleanup cleanup{cleanups};
    callee();
}

extern "C" void throw_here()
{
    throw 42;
}
