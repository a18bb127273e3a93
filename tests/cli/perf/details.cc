// Nested inlined functions around one marked instruction, and a function with two.
namespace shop
{
template <typename Item> struct Basket {
    __attribute__((always_inline)) static Item weigh(Item item)
    {
        __asm__ volatile("at_weigh: nop"); // the line of weigh
        return item;
    }
};

__attribute__((always_inline)) inline int total(int count)
{
    return Basket<int>::weigh(count); // the line of total
}

__attribute__((noinline)) void plain()
{
    __asm__ volatile("nop; at_first: nop; at_second: nop");
}
} // namespace shop

int main(int argc, char **)
{
    shop::plain();
    return shop::total(argc); // the line of main
}
