/* C11's atomic operations, for a checker that interleaves whole statements. A word keeps all that
 * was ever stored in it. A thread's view says, for each word, the oldest store that it may still
 * load; so loads pass loads, stores pass stores, and a load passes an earlier store, unless an
 * ordering forbids it. A store never passes an earlier load. Define WORDS and THREADS first. */
#define relaxed 0
#define acquire 1
#define release 2
#define acq_rel 3
#define seq_cst 7

#define STORES 8

typedef view { byte oldest[WORDS] };
typedef word { byte last; byte value[STORES]; view released[STORES] };

word memory[WORDS];
view views[THREADS];
view total; /* what the sequentially consistent operations so far make each later one see */
hidden byte w_, t_;

/* The number of the ordering that this run weakens, from the environment; 0 for none. */
byte weakened;
bool has_started;
#define start() c_code { now.weakened = atoi(getenv("WEAKENED")); now.has_started = 1; }

#define mine views[_pid]
#define newest(at) memory[at].value[memory[at].last]

inline join(to, from) {
    for (w_ : 0 .. WORDS - 1) {
        to.oldest[w_] = (from.oldest[w_] > to.oldest[w_] -> from.oldest[w_] : to.oldest[w_])
    }
}

inline observe(at, order) {
    t_ = mine.oldest[at];
    if
    :: order & acquire -> join(mine, memory[at].released[t_])
    :: else
    fi
}

/* An exchange passes on what the store before it released. */
inline append(at, stored, order, is_exchange) {
    memory[at].last++;
    t_ = memory[at].last;
    memory[at].value[t_] = stored;
    mine.oldest[at] = t_;
    if
    :: is_exchange -> join(memory[at].released[t_], memory[at].released[t_ - 1])
    :: else
    fi;
    if
    :: order & release -> join(memory[at].released[t_], mine)
    :: else
    fi;
    total.oldest[at] = (order == seq_cst -> t_ : total.oldest[at])
}

inline load(result, at, order) {
    atomic {
        mine.oldest[at] = (order == seq_cst && total.oldest[at] > mine.oldest[at] -> total.oldest[at] : mine.oldest[at]);
        do
        :: mine.oldest[at] < memory[at].last -> mine.oldest[at]++
        :: break
        od;
        d_step { result = memory[at].value[mine.oldest[at]]; observe(at, order) }
    }
}

inline store(at, stored, order) {
    d_step { append(at, stored, order, false) }
}

inline add(at, order) {
    d_step {
        mine.oldest[at] = memory[at].last;
        observe(at, order);
        append(at, memory[at].value[t_ - 1] + 1, order, true)
    }
}

inline exchange(is_done, at, expected, stored, order) {
    d_step {
        mine.oldest[at] = memory[at].last;
        observe(at, order);
        is_done = newest(at) == expected;
        if
        :: is_done -> append(at, stored, order, true)
        :: else
        fi
    }
}

/* Of the words `at` and `at + 1`. Whoever acquires either half sees the other. */
inline exchange_pair(at, first, second, new_first, new_second, order) {
    d_step {
        mine.oldest[at] = memory[at].last;
        observe(at, order);
        if
        :: newest(at) == first && newest(at + 1) == second ->
            mine.oldest[at + 1] = memory[at + 1].last + 1;
            append(at, new_first, order, true);
            append(at + 1, new_second, order, true)
        :: else
        fi
    }
}

inline fence(order) {
    d_step {
        if
        :: order == seq_cst -> join(mine, total); join(total, mine)
        :: else
        fi;
        skip
    }
}
