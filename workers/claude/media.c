/* workers/claude/media.c: what an image or PDF really is, from its first bytes. A declared type is
 * often wrong, and the API fails the whole request for it. */
#include <sodium.h>

#include "workers/claude/blocks.h"

enum { IMAGE_BASE64_MAX = 10 * 1024 * 1024, IMAGE_SIDE_MAX = 8000, WINDOW = 1024 };

static const char ALPHABET[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

struct sides {
    uint32_t width, height; /* 0 if the header does not say. */
};

/* The byte after `text` must be readable and outside the alphabet: a quote or a NUL. */
static bool is_standard_base64(struct str text)
{
    struct str padding = str_skip(text, strspn(text.p, ALPHABET));
    return text.n % 4 == 0 && (padding.n == 0 || str_is(padding, "=") || str_is(padding, "=="));
}

/* Encoders differ: in escapes, line breaks, the URL alphabet, padding and a data: URL's head. */
static void standardise(struct buf *out, struct str string)
{
    json_decode(out, string);
    const char *comma = str_starts(buf_str(out), "data:") ? strchr(out->p, ',') : NULL;
    size_t kept = 0;
    for (size_t i = comma ? (size_t)(comma - out->p) + 1 : 0; i < out->n; i++) {
        char byte = out->p[i];
        if (byte != '\n' && byte != '\r' && byte != ' ')
            out->p[kept++] = (char)(byte == '-' ? '+' : byte == '_' ? '/' : byte);
    }
    buf_cut(out, kept);
    while (out->n % 4 > 1)
        buf_addc(out, '=');
}

/* Decodes only the `count` bytes at `offset`, with zeros past the end. False if none is there. */
static bool read_at(struct str base64, size_t offset, unsigned char *bytes, size_t count)
{
    unsigned char decoded[WINDOW + 6] = { 0 };
    struct str part = str_head(str_skip(base64, offset / 3 * 4), (offset % 3 + count + 2) / 3 * 4);
    if (sodium_base642bin(decoded, sizeof decoded, part.p, part.n, NULL, NULL, NULL,
                          sodium_base64_VARIANT_ORIGINAL) != 0)
        part.n = 0;
    memcpy(bytes, decoded + offset % 3, count);
    return part.n > 0;
}

static uint32_t big_endian(const unsigned char *bytes, int count)
{
    uint32_t number = 0;
    for (int i = 0; i < count; i++)
        number = number << 8 | bytes[i];
    return number;
}

static uint32_t little_endian(const unsigned char *bytes, int count)
{
    uint32_t number = 0;
    while (count--)
        number = number << 8 | bytes[count];
    return number;
}

/* Walks the segments up to the frame header. */
static struct sides jpeg_sides(struct str base64)
{
    enum { SEGMENTS_MAX = 4096, FILL = 0xff, START_OF_SCAN = 0xda };
    unsigned char segment[9];
    size_t offset = 2;
    for (int i = 0; i < SEGMENTS_MAX && read_at(base64, offset, segment, sizeof segment); i++) {
        unsigned char marker = segment[1];
        if (segment[0] != 0xff || marker == FILL) {
            offset++; /* Decoders skip stray bytes between segments. */
            continue;
        }
        if (marker == START_OF_SCAN)
            break;
        if (marker >> 4 == 0xc && marker != 0xc4 && marker != 0xc8 && marker != 0xcc)
            return (struct sides){ big_endian(segment + 7, 2), big_endian(segment + 5, 2) };
        offset += 2 + big_endian(segment + 2, 2);
    }
    return (struct sides){ 0 };
}

static struct sides webp_sides(const unsigned char *head)
{
    if (memcmp(head + 12, "VP8X", 4) == 0)
        return (struct sides){ little_endian(head + 24, 3) + 1, little_endian(head + 27, 3) + 1 };
    if (memcmp(head + 12, "VP8L", 4) == 0) {
        uint32_t both = little_endian(head + 21, 4);
        return (struct sides){ (both & 0x3fff) + 1, (both >> 14 & 0x3fff) + 1 };
    }
    if (memcmp(head + 12, "VP8 ", 4) == 0)
        return (struct sides){ little_endian(head + 26, 2) & 0x3fff,
                               little_endian(head + 28, 2) & 0x3fff };
    return (struct sides){ 0 };
}

static const char *image_type(struct str base64, struct sides *sides)
{
    unsigned char head[30];
    read_at(base64, 0, head, sizeof head);
    if (memcmp(head, "\x89PNG\r\n\x1a\n", 8) == 0) {
        if (memcmp(head + 12, "IHDR", 4) == 0)
            *sides = (struct sides){ big_endian(head + 16, 4), big_endian(head + 20, 4) };
        return "image/png";
    }
    if (memcmp(head, "\xff\xd8\xff", 3) == 0) {
        *sides = jpeg_sides(base64);
        return "image/jpeg";
    }
    if (memcmp(head, "GIF87a", 6) == 0 || memcmp(head, "GIF89a", 6) == 0) {
        *sides = (struct sides){ little_endian(head + 6, 2), little_endian(head + 8, 2) };
        return "image/gif";
    }
    if (memcmp(head, "RIFF", 4) == 0 && memcmp(head + 8, "WEBP", 4) == 0) {
        *sides = webp_sides(head);
        return "image/webp";
    }
    return NULL;
}

/* Readers accept the mark anywhere in the first kilobyte. */
static bool is_pdf(struct str base64)
{
    unsigned char head[WINDOW];
    read_at(base64, 0, head, sizeof head);
    return memmem(head, sizeof head, "%PDF-", 5);
}

const char *media_inspect(struct media *media, struct str base64)
{
    *media = (struct media){ .block_type = "image", .base64 = json_inside(base64) };
    if (json_kind(base64) != JSON_STRING)
        return "must be a string of base64";
    if (!is_standard_base64(media->base64)) {
        standardise(&media->spare, base64);
        media->base64 = buf_str(&media->spare);
        if (!is_standard_base64(media->base64))
            return "is not valid base64";
    }
    if (media->base64.n == 0)
        return "is empty";

    struct sides sides = { 0 };
    media->media_type = image_type(media->base64, &sides);
    if (!media->media_type) {
        media->block_type = "document";
        media->media_type = "application/pdf";
        return is_pdf(media->base64) ? NULL : "is not a PNG, JPEG, GIF or WebP image, nor a PDF";
    }
    if (media->base64.n > IMAGE_BASE64_MAX)
        return "is an image of more than 10 MB in base64";
    if (sides.width == 0 || sides.height == 0)
        return "is a damaged image: its header gives no size";
    if (sides.width > IMAGE_SIDE_MAX || sides.height > IMAGE_SIDE_MAX)
        return "is an image with a side of more than 8000 pixels";
    return NULL;
}

void media_put_members(struct buf *out, const struct media *media)
{
    json_put_string(out, "type", media->block_type);
    json_open(out, "source", '{');
    json_put_string(out, "type", "base64");
    json_put_string(out, "media_type", media->media_type);
    json_put_escaped(out, "data", media->base64);
    json_close(out, '}');
}

bool content_media(struct buf *out, struct str base64, struct err *err)
{
    struct media media;
    const char *problem = media_inspect(&media, base64);
    if (!problem) {
        json_open(out, NULL, '{');
        media_put_members(out, &media);
        json_close(out, '}');
    }
    buf_free(&media.spare);
    return !problem || err_set(err, ERR_PERMANENT, "invalid_media", "the data %s", problem);
}
