/* Work for the oracle: the hand-written assembly of libc, libm and libcrypto. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "oracle.h"

#if __has_include(<openssl/opensslconf.h>) && defined(__GLIBC__)
#include <openssl/bn.h>
#include <openssl/evp.h>
#define HAS_CRYPTO
#endif

static char left[5000], right[5000];

/* Hides a value from the compiler, which would otherwise do the library's work itself. */
#define OPAQUE(value) (*(volatile __typeof__(value) *)&(__typeof__(value)){value})

static void strings(void)
{
    static const size_t sizes[] = {1, 7, 31, 100, 300};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        size_t size = OPAQUE(sizes[i] + 0);
        memset(left, 'a', size);
        left[size] = 0;
        KEEP(memmove(right + 1, left, size + 1));
        KEEP(stpcpy(right, left));
        KEEP(strncat(right, left, size / 2));
        KEEP(strcmp(left, right));
        KEEP(memcmp(left, right, size));
        KEEP(strncasecmp(left, right, size));
        KEEP(strlen(right) + strspn(left, "abc") + strcspn(left, "xyz"));
        KEEP(strrchr(left, 'b'));
        KEEP(memchr(left, 'b', size));
        KEEP(strstr(right, "ab"));
        KEEP(wcslen(OPAQUE(&L"wide"[0])));
    }
}

static void floats(void)
{
    double x = OPAQUE(0.7);
    long double y = OPAQUE(1.3L);
    KEEP((long)(sin(x * 1e9) + exp(x) + log(x) + pow(x, 2.5) + atan2(x, 3) + fmod(50, x)));
    KEEP((long)(expl(y) + logl(y) + powl(y, y) + cbrt(x) + tgamma(x)));
}

/* glibc does this with GMP's multi-precision routines. */
static void conversions(void)
{
    KEEP(snprintf(left, sizeof left, "%d %s %g %.20e", OPAQUE(42), "text", 1e-5, 1.5e200));
    KEEP((long)strtod(OPAQUE(&"1.2345678901234567890123456789e-150"[0]), NULL));
}

static int compare(const void *a, const void *b)
{
    return *(const char *)a - *(const char *)b;
}

static void callbacks(void)
{
    char *text = strdup("the oracle");
    if (text)
        qsort(text, strlen(text), 1, compare);
    free(text);
}

#ifdef HAS_CRYPTO
static const unsigned char key[64] = {1};

static void digests(void)
{
    const EVP_MD *kinds[] = {EVP_sha1(), EVP_sha256(), EVP_sha512(), EVP_sha3_256(), EVP_md5()};
    static EVP_MD_CTX *contexts[sizeof kinds / sizeof kinds[0]];
    for (size_t i = 0; i < sizeof kinds / sizeof kinds[0]; i++) {
        if (!contexts[i] && !EVP_DigestInit(contexts[i] = EVP_MD_CTX_new(), kinds[i]))
            abort();
        EVP_DigestUpdate(contexts[i], left, 192);
    }
}

static void ciphers(void)
{
    const EVP_CIPHER *kinds[] = {EVP_aes_128_gcm(), EVP_aes_256_cbc(), EVP_aes_128_ctr(),
                                 EVP_chacha20_poly1305()};
    static EVP_CIPHER_CTX *contexts[sizeof kinds / sizeof kinds[0]];
    for (size_t i = 0; i < sizeof kinds / sizeof kinds[0]; i++) {
        int size;
        if (!contexts[i] &&
            !EVP_EncryptInit(contexts[i] = EVP_CIPHER_CTX_new(), kinds[i], key, key))
            abort();
        EVP_EncryptUpdate(contexts[i], (unsigned char *)right, &size, (unsigned char *)left, 1024);
    }
}

static void big_numbers(void)
{
    static BN_CTX *context;
    static BN_MONT_CTX *montgomery;
    static BIGNUM *modulus, *a, *b;
    if (!context) {
        context = BN_CTX_new();
        montgomery = BN_MONT_CTX_new();
        modulus = BN_get_rfc2409_prime_1024(NULL);
        a = BN_dup(modulus);
        b = BN_new();
        if (!BN_sub_word(a, 5) || !BN_MONT_CTX_set(montgomery, modulus, context))
            abort();
    }
    BN_mod_mul_montgomery(b, a, a, montgomery, context);
    BN_mod_mul_montgomery(b, a, modulus, montgomery, context);
    BN_mul(b, a, modulus, context);
}
#endif

const struct work works[] = {{"strings", strings, true},
                             {"floats", floats, true},
                             {"conversions", conversions, true},
                             {"callbacks", callbacks, true},
#ifdef HAS_CRYPTO
                             {"digests", digests, true},
                             {"ciphers", ciphers, true},
                             {"big-numbers", big_numbers, true},
#endif
                             {0}};
