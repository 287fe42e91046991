/* common/oauth/assertion.c: proving who the client is with a signed JWT (RFC 7523). */
#include <openssl/ec.h>
#include <openssl/pem.h>

#include "common/oauth/flow.h"

enum { LIFE_S = 300, P256_BYTES = 32 };

static void add_signed_part(struct buf *out, const struct oauth_config *oauth,
                            const char *algorithm, const char *audience)
{
    AUTO_BUF header = { 0 }, claims = { 0 };
    char id[UUID_STR_LEN];
    int64_t now = wall_ms() / 1000;
    uuid_random(id);
    json_open(&header, NULL, '{');
    json_put_string(&header, "alg", algorithm);
    json_put_string(&header, "typ", "JWT");
    json_put_string(&header, "kid", oauth->key_id);
    json_close(&header, '}');
    json_open(&claims, NULL, '{');
    json_put_string(&claims, "iss", oauth->client_id);
    json_put_string(&claims, "sub", oauth->client_id);
    json_put_string(&claims, "aud", audience);
    json_put_string(&claims, "jti", id);
    json_put_int(&claims, "iat", now);
    json_put_int(&claims, "exp", now + LIFE_S);
    json_close(&claims, '}');
    base64url_add(out, buf_str(&header));
    buf_addc(out, '.');
    base64url_add(out, buf_str(&claims));
}

/* OpenSSL gives DER, and a JWT wants the two numbers side by side. */
static size_t unwrap_ecdsa(unsigned char *signature, size_t size)
{
    const unsigned char *der = signature;
    ECDSA_SIG *pair = must(d2i_ECDSA_SIG(NULL, &der, (long)size));
    BN_bn2binpad(ECDSA_SIG_get0_r(pair), signature, P256_BYTES);
    BN_bn2binpad(ECDSA_SIG_get0_s(pair), signature + P256_BYTES, P256_BYTES);
    ECDSA_SIG_free(pair);
    return (size_t)2 * P256_BYTES;
}

static bool sign(struct buf *out, EVP_PKEY *key, bool elliptic)
{
    size_t size = (size_t)EVP_PKEY_get_size(key);
    AUTO_FREE unsigned char *signature = xcalloc(1, size);
    EVP_MD_CTX *context = must(EVP_MD_CTX_new());
    bool good = EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
                EVP_DigestSign(context, signature, &size, (void *)out->p, out->n) == 1;
    EVP_MD_CTX_free(context);
    if (!good)
        return false;
    buf_addc(out, '.');
    base64url_add(
        out, (struct str){ (char *)signature, elliptic ? unwrap_ecdsa(signature, size) : size });
    return true;
}

bool assertion_add(struct buf *out, const struct oauth_config *oauth, const char *audience)
{
    BIO *pem = must(BIO_new_mem_buf(oauth->private_key, -1));
    EVP_PKEY *key = PEM_read_bio_PrivateKey(pem, NULL, NULL, ""); /* Never asks for a password. */
    BIO_free(pem);
    bool elliptic = key && EVP_PKEY_is_a(key, "EC") && EVP_PKEY_get_bits(key) == 8 * P256_BYTES;
    bool good = elliptic || (key && EVP_PKEY_is_a(key, "RSA"));
    if (good) {
        add_signed_part(out, oauth, elliptic ? "ES256" : "RS256", audience);
        good = sign(out, key, elliptic);
    }
    EVP_PKEY_free(key);
    return good;
}
