/* A JIT that announces its code to debuggers, in objects like LuaJIT's: without segments or code,
 * and with an FDE that counts from the text. */
#pragma once
#include <elf.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct jit_entry {
    struct jit_entry *next, *previous;
    const void *object;
    uint64_t size;
};

struct jit_descriptor {
    uint32_t version, action;
    struct jit_entry *changed, *first;
} __jit_debug_descriptor = {.version = 1};

struct made_object {
    Elf64_Ehdr header;
    Elf64_Shdr sections[5];
    Elf64_Sym symbols[2];
    uint8_t eh_frame[48];
    char strings[32];
    struct jit_entry entry;
};

typedef long made_fn(long (*function)(void));

enum { MADE_CODE_BYTES = 32, MADE_RETURN = 21 };

/* Writes a function that calls its argument from a frame of that many zeros, an odd number of words
 * under 128. No guess can tell the frame's size. */
static inline made_fn *make_object(struct made_object *object, uint8_t *code, uint8_t frame,
                                   const char *name)
{
    const uint8_t text[MADE_CODE_BYTES] = {0x48, 0x83,  0xec, frame,    /* sub $frame, %rsp */
                                           0x48, 0x89,  0xfa,           /* mov %rdi, %rdx */
                                           0x48, 0x89,  0xe7,           /* mov %rsp, %rdi */
                                           0xb9, frame, 0,    0,     0, /* mov $frame, %ecx */
                                           0x31, 0xc0,  0xf3, 0xaa,  /* xor %eax, %eax; rep stosb */
                                           0xff, 0xd2,               /* call *%rdx */
                                           0x6a, frame, 0x59,        /* push $frame; pop %rcx */
                                           0x48, 0x01,  0xcc, 0xc3}; /* add %rcx, %rsp; ret */
    memcpy(code, text, sizeof text);
#define PART(field) \
    .sh_offset = offsetof(struct made_object, field), .sh_size = sizeof object->field
    *object = (struct made_object){
        .header = {.e_ident = ELFMAG "\2\1\1",
                   .e_type = ET_REL,
                   .e_machine = EM_X86_64,
                   .e_shoff = offsetof(struct made_object, sections),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 5,
                   .e_shstrndx = 4},
        .sections = {{0},
                     {.sh_type = SHT_NOBITS,
                      .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                      .sh_addr = (uintptr_t)code,
                      .sh_size = sizeof text},
                     {.sh_name = 1, .sh_type = SHT_PROGBITS, PART(eh_frame)},
                     {.sh_type = SHT_SYMTAB, .sh_link = 4, PART(symbols)},
                     {.sh_type = SHT_STRTAB, PART(strings)}},
        .symbols = {{0},
                    {.st_name = 11, .st_info = STT_FUNC, .st_shndx = 1, .st_size = sizeof text}},
        /* clang-format off */
        .eh_frame = {20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x23, 0x0c, 7, 8, 0x90, 1, 0, 0,
                     16, 0, 0, 0, 28, 0, 0, 0, 0, 0, 0, 0, sizeof text, 0, 0, 0, 0, 0x44, 0x0e, frame + 8},
        /* clang-format on */
        .strings = "\0.eh_frame",
        .entry = {.object = object, .size = offsetof(struct made_object, entry)}};
    memcpy(object->strings + 11, name, strlen(name));
    return (made_fn *)code;
}

static inline void announce(struct jit_entry *entry)
{
    struct jit_descriptor *descriptor = &__jit_debug_descriptor;
    entry->previous = NULL;
    entry->next = descriptor->first;
    if (entry->next)
        entry->next->previous = entry;
    descriptor->changed = descriptor->first = entry;
    descriptor->action = 1;
}

static inline void withdraw(struct jit_entry *entry)
{
    struct jit_descriptor *descriptor = &__jit_debug_descriptor;
    *(entry->previous ? &entry->previous->next : &descriptor->first) = entry->next;
    if (entry->next)
        entry->next->previous = entry->previous;
    descriptor->changed = entry;
    descriptor->action = 2;
}
