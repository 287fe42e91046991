#include "common/vault/keyring.h"

#include <sodium.h>

#include "common/json.h"
#include "common/state.h"

enum {
    KEY_BYTES = crypto_aead_xchacha20poly1305_ietf_KEYBYTES,
    NONCE_BYTES = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES,
    TAG_BYTES = crypto_aead_xchacha20poly1305_ietf_ABYTES,
    HEX_SIZE = 2 * KEY_BYTES + 1,
    BASE64 = sodium_base64_VARIANT_URLSAFE_NO_PADDING,
};

static const char key_file[] = "master.key";

struct keyring {
    size_t count;
    struct key {
        char id[KEY_ID_SIZE];
        unsigned char bytes[KEY_BYTES];
    } keys[2];
};

static struct keyring *new_ring(void)
{
    struct keyring *ring = must(sodium_malloc(sizeof *ring));
    memset(ring, 0, sizeof *ring);
    return ring;
}

void keyring_free(struct keyring *ring)
{
    sodium_free(ring);
}

static void derive(unsigned char out[KEY_BYTES], const struct key *master, const char *purpose,
                   const char *name)
{
    AUTO_FREE char *label = xprintf("turnq %s %s", purpose, name);
    crypto_generichash(out, KEY_BYTES, (unsigned char *)label, strlen(label), master->bytes,
                       KEY_BYTES);
}

static struct key *add_key(struct keyring *ring, struct str hex)
{
    struct key *key = &ring->keys[ring->count];
    if (ring->count == COUNT(ring->keys) || hex.n != HEX_SIZE - 1 ||
        sodium_hex2bin(key->bytes, KEY_BYTES, hex.p, hex.n, NULL, NULL, NULL) != 0)
        return NULL;
    ring->count++;
    return key;
}

static bool add_master(struct keyring *ring, struct str hex)
{
    unsigned char fingerprint[KEY_BYTES];
    struct key *key = add_key(ring, str_trim(hex));
    if (!key)
        return false;
    derive(fingerprint, key, "fingerprint", "");
    sodium_bin2hex(key->id, sizeof key->id, fingerprint, KEY_ID_SIZE / 2);
    return true;
}

struct keyring *keyring_load(const struct config *config, struct err *err)
{
    struct keyring *ring = new_ring();
    if (config->master_key) {
        add_master(ring, str_of(config->master_key));
        add_master(ring, str_of(config->previous_master_key));
        return ring;
    }
    AUTO_FREE char *text = state_secret(config, key_file, err);
    size_t size = str_of(text).n;
    bool good = text != NULL;
    for (char *rest = text, *line; good && (line = strsep(&rest, "\n"));)
        good = (ring->count && str_trim(str_of(line)).n == 0) || add_master(ring, str_of(line)) ||
               err_set(err, ERR_FATAL, "config",
                       "state_dir: %s must hold one or two lines of 64 hex digits", key_file);
    if (text)
        sodium_memzero(text, size);
    if (!good)
        keyring_free(ring);
    return good ? ring : NULL;
}

static const struct key *find_key(const struct keyring *ring, struct str id)
{
    for (size_t i = 0; i < ring->count; i++)
        if (str_is(id, ring->keys[i].id))
            return &ring->keys[i];
    return NULL;
}

bool keyring_rewrite(const struct config *config, const struct keyring *master, const char *keep,
                     bool add, struct err *err)
{
    char lines[2 * HEX_SIZE], *kept = add ? lines + HEX_SIZE : lines;
    unsigned char fresh[KEY_BYTES];
    randombytes_buf(fresh, sizeof fresh);
    sodium_bin2hex(lines, HEX_SIZE, fresh, sizeof fresh);
    sodium_bin2hex(kept, HEX_SIZE, find_key(master, str_of(keep))->bytes, KEY_BYTES);
    lines[HEX_SIZE - 1] = kept[HEX_SIZE - 1] = '\n';
    bool written = state_replace(config, key_file,
                                 (struct str){ lines, (size_t)(kept - lines) + HEX_SIZE }, err);
    sodium_memzero(fresh, sizeof fresh);
    sodium_memzero(lines, sizeof lines);
    return written;
}

struct keyring *keyring_derive(const struct keyring *master, const char *holder)
{
    struct keyring *ring = new_ring();
    for (; ring->count < master->count; ring->count++) {
        memcpy(ring->keys[ring->count].id, master->keys[ring->count].id, KEY_ID_SIZE);
        derive(ring->keys[ring->count].bytes, &master->keys[ring->count], "secrets of", holder);
    }
    return ring;
}

size_t keyring_count(const struct keyring *ring)
{
    return ring->count;
}

const char *keyring_newest(const struct keyring *ring)
{
    return ring->keys[0].id;
}

bool keyring_has(const struct keyring *ring, const char *id)
{
    return find_key(ring, str_of(id)) != NULL;
}

bool keyring_equal(const struct keyring *a, const struct keyring *b)
{
    return sodium_memcmp(a, b, sizeof *a) == 0;
}

void keyring_put_ids(struct buf *out, const char *key, const struct keyring *ring)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < ring->count; i++)
        json_put_string(out, NULL, ring->keys[i].id);
    json_close(out, ']');
}

void keyring_put(struct buf *out, const char *key, const struct keyring *ring)
{
    json_open(out, key, '{');
    for (size_t i = 0; i < ring->count; i++) {
        char hex[HEX_SIZE];
        json_put_string(out, ring->keys[i].id,
                        sodium_bin2hex(hex, sizeof hex, ring->keys[i].bytes, KEY_BYTES));
        sodium_memzero(hex, sizeof hex);
    }
    json_close(out, '}');
}

struct keyring *keyring_read(struct str json)
{
    struct keyring *ring = new_ring();
    JSON_EACH(item, json) {
        struct str id = json_inside(item.key);
        struct key *key = id.n == KEY_ID_SIZE - 1 ? add_key(ring, json_inside(item.value)) : NULL;
        if (key)
            memcpy(key->id, id.p, id.n);
    }
    return ring;
}

char *keyring_seal(const struct keyring *derived, const char *id, const char *holder,
                   const char *name, struct str value)
{
    AUTO_FREE char *binding = xprintf("%s/%s", holder, name);
    size_t size = NONCE_BYTES + value.n + TAG_BYTES,
           encoded = sodium_base64_encoded_len(size, BASE64);
    AUTO_FREE unsigned char *box = xcalloc(size, 1);
    randombytes_buf(box, NONCE_BYTES);
    crypto_aead_xchacha20poly1305_ietf_encrypt(
        box + NONCE_BYTES, NULL, (const unsigned char *)value.p, value.n, (unsigned char *)binding,
        strlen(binding), NULL, box, find_key(derived, str_of(id))->bytes);
    struct buf sealed = { 0 };
    buf_addf(&sealed, "%s:", id);
    sodium_bin2base64(buf_extend(&sealed, encoded), encoded, box, size, BASE64);
    return sealed.p;
}

char *keyring_open(const struct keyring *derived, const char *holder, const char *name,
                   struct str sealed, struct err *err)
{
    struct str id = str_head(sealed, KEY_ID_SIZE - 1), base64 = str_skip(sealed, KEY_ID_SIZE);
    const struct key *key = find_key(derived, id);
    if (!key) {
        err_set(
            err, ERR_FATAL, "wrong_key",
            "the secret \"%s\" is sealed under the master key %.*s, which this host does not have",
            name, STR_ARG(id));
        return NULL;
    }
    AUTO_FREE char *binding = xprintf("%s/%s", holder, name);
    AUTO_FREE unsigned char *box = xcalloc(base64.n, 1);
    unsigned char *value = must(sodium_malloc(base64.n + 1));
    size_t size = 0;
    memset(value, 0, base64.n + 1);
    if (sodium_base642bin(box, base64.n, base64.p, base64.n, NULL, &size, NULL, BASE64) == 0 &&
        size >= NONCE_BYTES &&
        crypto_aead_xchacha20poly1305_ietf_decrypt(value, NULL, NULL, box + NONCE_BYTES,
                                                   size - NONCE_BYTES, (unsigned char *)binding,
                                                   strlen(binding), box, key->bytes) == 0)
        return (char *)value;
    sodium_free(value);
    err_set(err, ERR_FATAL, "broken_secret",
            "the secret \"%s\" is damaged or was sealed for someone else; set it again", name);
    return NULL;
}
