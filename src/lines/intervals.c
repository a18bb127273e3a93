#include "lines/intervals.h"

/* The intervals that have begun wait in a heap, with the highest value on top. */
static void push(struct pair *heap, size_t count, struct pair interval)
{
    size_t at = count;
    for (; at && heap[(at - 1) / 2].value < interval.value; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = interval;
}

static void pop(struct pair *heap, size_t count)
{
    struct pair last = heap[--count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].value > heap[child].value;
        if (heap[child].value <= last.value)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
}

bool usp_intervals_flatten(struct intervals *intervals, struct vector *map)
{
    struct pair *next = intervals->starts.pages.data;
    const struct pair *ends = intervals->ends.pages.data;
    size_t left = VECTOR_COUNT(intervals->starts, struct pair), open = 0;
    intervals->starts.size = intervals->ends.size = intervals->open.size = map->size = 0;
    if (!left)
        return true;
    struct pair *heap = vector_extend(&intervals->open, left * sizeof *heap);
    if (!heap)
        return false;
    usp_sort_pairs(next, left);

    for (uint64_t value = NO_INTERVAL; left || open;) {
        uint64_t address = !open ? next->key : left ? MIN(next->key, heap->key) : heap->key;
        for (; left && next->key == address; next++, left--)
            push(heap, open++, ends[next->value]);
        while (open && heap->key <= address)
            pop(heap, open--);
        struct pair step = {address, open ? heap->value : NO_INTERVAL};
        if (step.value != value && !vector_add(map, &step, sizeof step))
            return false;
        value = step.value;
    }
    return true;
}
