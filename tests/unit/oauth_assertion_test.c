/* tests/unit/oauth_assertion_test.c: RS256, and keys that cannot sign. The conformance suite of
 * `make interop` verifies ES256. */
#include <openssl/pem.h>
#include <sodium.h>

#include "common/oauth/flow.h"
#include "tests/test.h"

static bool sign_with(EVP_PKEY *key, struct buf *jwt)
{
    BIO *pem = BIO_new(BIO_s_mem());
    char *text;
    ck_assert(PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL));
    BIO_write(pem, "", 1);
    BIO_get_mem_data(pem, &text);
    struct oauth_config oauth = { .client_id = "app", .private_key = text, .key_id = "k1" };
    bool made = assertion_add(jwt, &oauth, "https://login.example.com");
    BIO_free(pem);
    return made;
}

static struct str decode(const char *part, char room[512])
{
    size_t size;
    ck_assert(sodium_base642bin((void *)room, 512, part, strcspn(part, "."), NULL, &size, NULL,
                                sodium_base64_VARIANT_URLSAFE_NO_PADDING) == 0);
    return (struct str){ room, size };
}

TEST(an_rsa_key_signs_an_assertion_for_the_issuer)
{
    EVP_PKEY *key = EVP_RSA_gen(2048);
    AUTO_BUF jwt = { 0 };
    char room[512];
    ck_assert(sign_with(key, &jwt));
    assert_text(decode(jwt.p, room), "{\"alg\":\"RS256\",\"typ\":\"JWT\",\"kid\":\"k1\"}");
    assert_contains(decode(strchr(jwt.p, '.') + 1, room),
                    "\"iss\":\"app\",\"sub\":\"app\",\"aud\":\"https://login.example.com\"");

    const char *dot = strrchr(jwt.p, '.');
    struct str signature = decode(dot + 1, room);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    ck_assert_int_eq(EVP_DigestVerifyInit(context, NULL, EVP_sha256(), NULL, key), 1);
    ck_assert_int_eq(EVP_DigestVerify(context, (const void *)signature.p, signature.n,
                                      (void *)jwt.p, (size_t)(dot - jwt.p)),
                     1);
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
}

TEST(other_keys_are_refused)
{
    EVP_PKEY *key = EVP_EC_gen("P-384");
    AUTO_BUF jwt = { 0 };
    ck_assert(!sign_with(key, &jwt));
    ck_assert(!assertion_add(&jwt, &(struct oauth_config){ .private_key = "no key" }, ""));
    EVP_PKEY_free(key);
}
