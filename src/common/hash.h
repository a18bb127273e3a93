/* A quick 64-bit hash, to tell contents apart. It does not resist crafted input. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
    __extension__ unsigned __int128 product =
        (unsigned __int128)(hash ^ word ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint64_t word;
    hash = hash_word(hash, size);
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = hash_word(hash, word);
    }
    for (word = 0; size; size--)
        word = word << 8 | *bytes++;
    return hash_word(hash, word);
}

/* Quicker than hash_bytes, as no multiplication waits for another. */
static inline uint64_t hash_words(const uint64_t *words, size_t count)
{
    uint64_t sum = count % 2 ? words[count - 1] : 0, salt = 0x2d358dccaa6c78a5;
    for (size_t i = 1; i < count; i += 2, salt += 0x9e3779b97f4a7c15) {
        __extension__ unsigned __int128 product =
            (unsigned __int128)(words[i - 1] ^ salt) * (words[i] ^ 0x8bb84b93962eacc9);
        sum += (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return hash_word(0, sum);
}
