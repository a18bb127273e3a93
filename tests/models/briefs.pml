/* src/local/briefs.[ch], with one place in the far table. One thread patches code and flushes, two
 * store a brief, and two trace. A trace must never use a brief from before a
 * flush that it has seen. */
#define WORDS 4
#define THREADS 5
#include "memory.pml"

#define CODE 0
#define RESETS 1
#define EMPTIED_FOR 2
#define PLACE 3

#define CLAIM _pid
#define brief_of(code) (THREADS + (code))

active proctype flusher() {
    start();
    store(CODE, 1, relaxed);
    add(RESETS, RESET)
}

active [2] proctype learner() {
    byte code, state, later;
    bool is_done;
    has_started;
    load(state, RESETS, STATE_LOAD);
    load(code, CODE, relaxed);
    exchange(is_done, PLACE, 0, CLAIM, CLAIMING);
    load(later, RESETS, STATE_LOAD);
    if
    :: is_done && later == state -> exchange(is_done, PLACE, CLAIM, brief_of(code), relaxed)
    :: else
    fi
}

active [2] proctype tracer() {
    byte state, emptied_for, brief;
    has_started;
    load(state, RESETS, STATE_LOAD);
    if
    :: state ->
        fence(CATCH_UP);
        load(emptied_for, EMPTIED_FOR, EMPTIED_LOAD);
        if
        :: emptied_for != state ->
            load(brief, PLACE, relaxed);
            if
            :: brief -> store(PLACE, 0, relaxed)
            :: else
            fi;
            store(EMPTIED_FOR, state, EMPTIED_STORE)
        :: else
        fi;
        load(brief, PLACE, relaxed);
        assert(brief != brief_of(0))
    :: else
    fi
}
