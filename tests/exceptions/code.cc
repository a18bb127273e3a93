/* Exceptions through code that comes and goes, and through code that has no tables. */
#include <atomic>
#include <cstdint>
#include <sys/mman.h>
#include <thread>
#include <unwind.h>

#include "exceptions/scene.h"

struct Image {
    uint8_t code[256], cie[32], fde[96];
};

extern "C" {
extern const Image image_1, image_2;
void __register_frame(void *), __deregister_frame(void *);
void __register_frame_info_bases(void *frames, void *object, void *text, void *data);
}

namespace
{
bool passes(Through *through, int variant)
{
    return is_caught(1 + variant, [=] { through(thrower, &destroyed); });
}

/* PLUGIN-1 PLUGIN-2 */
bool reload(char **plugins, int rounds, bool must_coincide)
{
    Through *first = nullptr;
    for (int round = 0; round < rounds; round++) {
        void *plugin = dlopen(plugins[round % 2], RTLD_NOW);
        Through *through = symbol_of<Through>(plugin, "through");
        first = first ? first : through;
        if ((must_coincide && through != first) || !passes(through, 1 + round % 2))
            return false;
        dlclose(plugin);
    }
    return true;
}

/* The first round may move what follows it, as it maps a larger table. */
bool reloaded(char **plugins)
{
    return reload(plugins, 1, false) && reload(plugins, 6, true);
}

bool churned(char **plugins)
{
    std::atomic<int> wrong{0};
    std::thread threads[3];
    for (std::thread &thread : threads)
        thread = std::thread([&] { wrong += !reload(plugins, 300, false); });
    for (std::thread &thread : threads)
        thread.join();
    return !wrong;
}

using Registration = void(void *);

Image *map_image()
{
    return static_cast<Image *>(mmap(nullptr, sizeof(Image), PROT_READ | PROT_WRITE | PROT_EXEC,
                                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

bool regenerate(Registration *add, Registration *remove, bool is_by_fde)
{
    Image *image = map_image();
    auto *through = reinterpret_cast<Through *>(image);
    for (int round = 0; round < 4; round++) {
        *image = round % 2 ? image_2 : image_1;
        /* LLVM's unwinder wants one FDE, and nothing need end it. */
        if (is_by_fde)
            memset(image->fde + 4 + image->fde[0], 0x7f, 8);
        add(is_by_fde ? image->fde : image->cie);
        if (!passes(through, 1 + round % 2))
            return false;
        remove(is_by_fde ? image->fde : image->cie);
    }
    return is_uncaught([=] { through(thrower, &destroyed); });
}

/* [fde] */
bool generated(char **arguments)
{
    return regenerate(__register_frame, __deregister_frame, arguments[0]);
}

template <typename Type> Type *in_libgcc(const char *name)
{
    return symbol_of<Type>(dlopen("libgcc_s.so.1", RTLD_NOW), name);
}

/* By libgcc's handle, the registration goes unseen. */
void register_unseen(void *frames)
{
    static void *object[16];
    in_libgcc<void(void *, void *, void *, void *)>("__register_frame_info_bases")(
        frames, object, nullptr, nullptr);
}

bool unseen(char **)
{
    return regenerate(register_unseen, in_libgcc<Registration>("__deregister_frame_info_bases"),
                      false);
}

/* No throw has gone before it, to find libgcc. */
bool exited(char **)
{
    static int cleanups;
    Image *image = map_image();
    *image = image_2;
    register_unseen(image->cie);
    std::thread([=] {
        const auto leave = [] {
            const Counted counted;
            pthread_exit(nullptr);
        };
        reinterpret_cast<Through *>(image)(leave, &cleanups);
    }).join();
    return cleanups == 2;
}

/* A registration's bases are shown every time. */
bool based(char **)
{
    static void *object[16];
    static int shown;
    static Image *const image = map_image();
    *image = image_1;
    __register_frame_info_bases(image->cie, object, image->code, image->fde);
    static const auto note = [](_Unwind_Context *context, void *) {
        shown += _Unwind_GetTextRelBase(context) == reinterpret_cast<uintptr_t>(image->code) &&
                 _Unwind_GetDataRelBase(context) == reinterpret_cast<uintptr_t>(image->fde);
        return _URC_NO_REASON;
    };
    for (int round = 0; round < 3; round++)
        reinterpret_cast<Through *>(image)([] { _Unwind_Backtrace(note, nullptr); }, nullptr);
    return shown == 3;
}

/* PLUGIN */
bool refused(char **arguments)
{
    Through *through = symbol_of<Through>(dlopen(arguments[0], RTLD_NOW), "through");
    const auto action = [=] { through(thrower, &destroyed); };
    return is_uncaught(action) && is_uncaught(action);
}

/* PLUGIN, whose C++ runtime cannot be called: its table must have been read for it. */
bool recognised(char **arguments)
{
    return passes(symbol_of<Through>(dlopen(arguments[0], RTLD_NOW), "through"), 1);
}
} // namespace

/* It is also a plugin, for a host that has no libgcc. */
int main(int, char **argv)
{
    return play_scene(argv, {{"reloaded", reloaded},
                             {"churned", churned},
                             {"generated", generated},
                             {"unseen", unseen},
                             {"exited", exited},
                             {"based", based},
                             {"refused", refused},
                             {"recognised", recognised}});
}
