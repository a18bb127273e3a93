/* What the programs of generate.c share with random.cc. No C++ header is used, so that they link
 * with either C++ runtime. */
#pragma once

using Word = unsigned long;
using Function = Word(int depth, Word value);

extern Function *const functions[];
extern const unsigned function_count;
extern bool is_exiting;

/* Logs an event. */
void note(unsigned id, Word value) noexcept;
Word draw() noexcept;
bool chance(unsigned one_in) noexcept;
void use(void *memory) noexcept;
/* An address that faults, and whose handler throws; or, where that is not wanted, a sound one. */
const Word *nowhere() noexcept;

/* Calls a random function, or at the bottom throws or leaves the thread. */
Word descend(int depth, Word value);
Word descend_with(int depth, Word, Word, Word, Word, Word, Word, Word, Word, Word);

struct Noted {
    unsigned id;
    Word value;
    ~Noted()
    {
        note(id, value);
    }
};

/* Its destructor throws and catches, perhaps while another exception is on its way. */
struct Busy {
    unsigned id;
    int depth;
    ~Busy();
};

struct Base {
    Word value;
    explicit Base(Word initial) noexcept : value(initial)
    {
    }
    Base(const Base &other) noexcept = default;
    virtual ~Base();
};

struct Other {
    Word other = 5;
};

struct Derived : Other, Base {
    using Base::Base;
};

inline Word value_of(int caught)
{
    return caught;
}

inline Word value_of(const Other &caught)
{
    return caught.other;
}

inline Word value_of(const Base &caught)
{
    return caught.value;
}

inline Word value_of(const Derived &caught)
{
    return caught.value;
}

inline Word value_of(const Base *caught)
{
    return caught->value;
}
