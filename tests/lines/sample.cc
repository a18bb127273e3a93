/* Members, templates and lambdas, whose names lie behind specifications. */
static volatile int sink;

namespace shapes
{
template <typename T> class Row
{
  public:
    explicit Row(T width);
    template <typename Visit> void each(Visit visit) const;

  private:
    T width_;
};

template <typename T> Row<T>::Row(T width) : width_(width + sink)
{
}

template <typename T> template <typename Visit> void Row<T>::each(Visit visit) const
{
    for (T i = 0; i < width_; i++)
        visit(i);
}
} // namespace shapes

int main(int argc, char **)
{
    struct Local {
        static __attribute__((noinline)) void sum(long width)
        {
            shapes::Row<long>(width).each([](long i) { sink = sink + (int)i; });
        }
    };
    shapes::Row<int>(argc).each([](int i) { Local::sum(i); });
    return sink;
}
