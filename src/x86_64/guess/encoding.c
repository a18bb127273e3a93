/* Which registers an instruction overwrites. From the Intel SDM, volume 2, appendix A. */
#include "x86_64/guess/encoding.h"

/* What each opcode writes:
 *   r  ModRM's register     m  its other operand     x  both     o  the register in the opcode
 *   R, M, X, O  the same, in 8 bits                  .  no general register
 *   a  rax     d  rdx     s  as a string instruction     ?  see by_group */
static const char one_byte_writes[] = "MmRraa..MmRraa.."
                                      "MmRraa..MmRraa.."
                                      "MmRraa..MmRraa.."
                                      "MmRraa.........."
                                      "................"
                                      "........oooooooo"
                                      "...r.....r.r...."
                                      "................"
                                      "??.?..XxMmRrmr.m"
                                      "????????ad.....a"
                                      "aa..ssss..ssssss"
                                      "OOOOOOOOoooooooo"
                                      "Mm....Mm........"
                                      "MmMm...a.......a"
                                      "sss.aa......aa.."
                                      "......??......??";

static const char two_byte_writes[] = "m?rr.?.........."
                                      "..............?."
                                      "............rr.."
                                      ".???............"
                                      "rrrrrrrrrrrrrrrr"
                                      "r..............."
                                      "................"
                                      "..............?."
                                      "................"
                                      "MMMMMMMMMMMMMMMM"
                                      "..?.mm.....mmm?r"
                                      "??rmrrrrr.?mrrrr"
                                      "Xx...r.?oooooooo"
                                      ".......r........"
                                      "................"
                                      "................";

_Static_assert(sizeof one_byte_writes == 257 && sizeof two_byte_writes == 257, "one per opcode");

enum { RAX = 1, RCX = 2, RDX = 4, RBX = 8, RSI = 0x40, RDI = 0x80, R11 = 0x800 };

static uint16_t whole(unsigned reg)
{
    return reg < CPU_RIP ? 1U << reg : 0;
}

/* Without REX, 4 to 7 are the second bytes of the first four registers. */
static uint16_t byte_of(const struct encoding *e, unsigned reg)
{
    return whole(!e->rex && reg < 8 ? reg & 3 : reg);
}

static uint16_t by_group(const struct encoding *e)
{
    enum { NOT = 2, MULTIPLY = 4, CMP = 7, BIT_TEST = 4, READ_SHADOW_STACK = 1 };
    uint16_t operand = e->opcode & 1 ? whole(e->direct) : byte_of(e, e->direct);
    switch (e->opcode) {
    case 0x80 ... 0x83:
        return e->group == CMP ? 0 : operand;
    case 0x90 ... 0x97: { /* xchg with rax */
        unsigned other = encoding_extend(e, e->opcode, REX_B);
        return other ? RAX | whole(other) : 0;
    }
    case 0xf6:
    case 0xf7:
        return e->group < NOT ? 0 : e->group < MULTIPLY ? operand : RAX | RDX;
    case 0xfe:
    case 0xff: /* inc and dec come first */
        return e->group < 2 ? operand : 0;
    case MAP_0F | 0x05: /* syscall */
        return RAX | RCX | R11;
    case MAP_0F | 0x1e:
        return e->group == READ_SHADOW_STACK ? whole(e->direct) : 0;
    case MAP_0F | 0x7e: /* movd, or with a prefix a move between vectors */
        return e->is_repeated ? 0 : whole(e->direct);
    case MAP_0F | 0xae: /* rdfsbase and rdgsbase come first */
        return e->group < 2 ? whole(e->direct) : 0;
    case MAP_0F | 0xb0:
    case MAP_0F | 0xb1:
    case MAP_0F | 0xc7: /* cmpxchg, rdrand */
        return RAX | RDX | operand;
    case MAP_0F | 0xba:
        return e->group == BIT_TEST ? 0 : whole(e->direct);
    default: /* cpuid, rdtsc, xgetbv and the like */
        return RAX | RBX | RCX | RDX;
    }
}

static uint16_t by_other_map(const struct encoding *e)
{
    switch (e->opcode) {
    case VECTOR | MAP_0F | 0x7e:
        return e->is_repeated ? 0 : whole(e->direct);
    case VECTOR | MAP_0F | 0x2c:
    case VECTOR | MAP_0F | 0x2d:
    case VECTOR | MAP_0F | 0x50:
    case VECTOR | MAP_0F | 0x78:
    case VECTOR | MAP_0F | 0x79:
    case VECTOR | MAP_0F | 0x93:
    case VECTOR | MAP_0F | 0xc5:
    case VECTOR | MAP_0F | 0xd7:
    case VECTOR | MAP_0F38 | 0xf2:
    case VECTOR | MAP_0F38 | 0xf5:
    case VECTOR | MAP_0F38 | 0xf7:
    case VECTOR | MAP_0F3A | 0xf0:
    case MAP_0F38 | 0xf0 ... MAP_0F38 | 0xf6:
        return whole(e->reg);
    case VECTOR | MAP_0F38 | 0xf3:
        return whole(e->third);
    case VECTOR | MAP_0F38 | 0xf6: /* mulx */
        return whole(e->reg) | whole(e->third);
    case MAP_0F3A | 0x14 ... MAP_0F3A | 0x17:
    case VECTOR | MAP_0F3A | 0x14 ... VECTOR | MAP_0F3A | 0x17:
        return whole(e->direct);
    case MAP_0F3A | 0x60 ... MAP_0F3A | 0x63:
    case VECTOR | MAP_0F3A | 0x60 ... VECTOR | MAP_0F3A | 0x63:
        return RCX;
    default:
        return 0;
    }
}

uint16_t usp_encoding_writes(const struct encoding *e)
{
    if (e->opcode >= MAP_0F38)
        return by_other_map(e);
    switch ((e->opcode & MAP_0F ? two_byte_writes : one_byte_writes)[e->opcode & 0xff]) {
    case 'r':
        return whole(e->reg);
    case 'R':
        return byte_of(e, e->reg);
    case 'm':
        return whole(e->direct);
    case 'M':
        return byte_of(e, e->direct);
    case 'x':
        return whole(e->reg) | whole(e->direct);
    case 'X':
        return byte_of(e, e->reg) | byte_of(e, e->direct);
    case 'o':
        return whole(encoding_extend(e, e->opcode, REX_B));
    case 'O':
        return byte_of(e, encoding_extend(e, e->opcode, REX_B));
    case 'a':
        return RAX;
    case 'd':
        return RDX;
    case 's':
        return RAX | RCX | RSI | RDI;
    case '?':
        return by_group(e);
    default:
        return 0;
    }
}
