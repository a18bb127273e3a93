/* src/common/wordmap.[ch], with one slot a table. One thread patches code and flushes, one learns
 * an address, one looks an address up, and one moves to a second table. A look-up
 * must never give another address's value, or one from before a flush that it has seen. */
#define WORDS 7
#define THREADS 4
#include "memory.pml"

#define CODE 0
#define GENERATION 1
#define TABLE 2
#define KEY(table) (3 + 2 * (table))
#define VALUE(table) (4 + 2 * (table))

/* A key and a value are each an address, 1 or 2, and a generation or a version of the code. */
#define pair(address, number) (2 * (address) + (number))
#define is_free(key, generation) (!(key) || (key) % 2 != (generation))

active proctype flusher() {
    /* The first table starts with address 1. */
    memory[KEY(0)].value[0] = pair(1, 0);
    memory[VALUE(0)].value[0] = pair(1, 0);
    start();
    store(CODE, 1, relaxed);
    add(GENERATION, CLEAR);
    /* It learns the address anew, which looks like a free slot to a writer that it has overtaken. */
    exchange_pair(KEY(0), pair(1, 0), pair(1, 0), pair(1, 1), pair(1, 1), SWAP)
}

active proctype writer() {
    byte address, generation, later, code, table, key, value;
    has_started;
    select(address : 1 .. 2);
    load(generation, GENERATION, GENERATION_LOAD);
    load(code, CODE, relaxed);
    load(table, TABLE, seq_cst);
    load(key, KEY(table), FOUND_KEY_LOAD);
    load(later, GENERATION, GENERATION_LOAD);
    if
    :: later == generation && (is_free(key, generation) || key == pair(address, generation)) ->
        load(value, VALUE(table), relaxed);
        exchange_pair(KEY(table), key, value, pair(address, generation), pair(address, code), SWAP)
    :: else
    fi
}

active proctype reader() {
    byte generation, later, table, key, value;
    has_started;
    load(generation, GENERATION, GENERATION_LOAD);
    load(table, TABLE, TABLE_LOAD);
    load(key, KEY(table), KEY_LOAD);
    if
    :: key == pair(1, generation) ->
        load(value, VALUE(table), VALUE_LOAD);
        load(later, GENERATION, GENERATION_LOAD);
        assert(later != generation || (value / 2 == 1 && value % 2 >= generation))
    :: else
    fi
}

active proctype grower() {
    byte generation, key, value;
    bool is_done;
    has_started;
    load(generation, GENERATION, GENERATION_LOAD);
    load(key, KEY(0), COPIED_KEY_LOAD);
    load(value, VALUE(0), COPIED_VALUE_LOAD);
    if
    :: !is_free(key, generation) -> store(VALUE(1), value, relaxed); store(KEY(1), key, relaxed)
    :: else
    fi;
    exchange(is_done, TABLE, 0, 1, PUBLISH)
}
