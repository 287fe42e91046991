/* workers/api/dashboard/dashboard.c: the files in static/, compiled in. They hold no data, so they
 * need no token; the page asks for one and then uses the API like any other client. */
#include "workers/api/route.h"

#define SCRIPT "text/javascript; charset=utf-8"

#define FILES(EACH)                                                                                \
    EACH(icon, svg, "image/svg+xml")                                                               \
    EACH(style, css, "text/css; charset=utf-8")                                                    \
    EACH(actions, js, SCRIPT)                                                                      \
    EACH(api, js, SCRIPT)                                                                          \
    EACH(dom, js, SCRIPT)                                                                          \
    EACH(format, js, SCRIPT)                                                                       \
    EACH(main, js, SCRIPT)                                                                         \
    EACH(messages, js, SCRIPT)                                                                     \
    EACH(overview, js, SCRIPT)                                                                     \
    EACH(parts, js, SCRIPT)                                                                        \
    EACH(plot, js, SCRIPT)                                                                         \
    EACH(timeline, js, SCRIPT)                                                                     \
    EACH(turn, js, SCRIPT)                                                                         \
    EACH(turns, js, SCRIPT)                                                                        \
    EACH(usage, js, SCRIPT)

#define EMBED(name, extension, type)                                                               \
    extern const char dashboard_##name[];                                                          \
    __asm__(".pushsection .rodata\n"                                                               \
            ".global dashboard_" #name "\n"                                                        \
            ".hidden dashboard_" #name "\n"                                                        \
            "dashboard_" #name ":\n"                                                               \
            ".incbin \"workers/api/dashboard/static/" #name "." #extension "\"\n"                  \
            ".byte 0\n"                                                                            \
            ".popsection");
EMBED(index, html, )
FILES(EMBED)

#define LIST(name, extension, type) { #name "." #extension, type, dashboard_##name },
static const struct file {
    const char *name, *type, *text;
} files[] = { FILES(LIST) };

/* With Trusted Types required and no policy allowed, the browser refuses every way of turning a
 * string into markup. */
static const char policy[] = "default-src 'none'; script-src 'self'; style-src 'self'; "
                             "img-src 'self'; connect-src 'self'; base-uri 'none'; "
                             "form-action 'none'; frame-ancestors 'none'; "
                             "require-trusted-types-for 'script'; trusted-types 'none'";

static void send_file(struct request *request, const char *type, const char *text)
{
    reply_header(request, "Content-Security-Policy", policy);
    reply_header(request, "Referrer-Policy", "no-referrer");
    reply(request, 200, type, str_of(text));
}

static void get_page(struct request *request)
{
    send_file(request, "text/html; charset=utf-8", dashboard_index);
}

ROUTE("GET", "/", get_page, .auth = FOR_ANYONE);

static void get_file(struct request *request)
{
    for (size_t i = 0; i < COUNT(files); i++) {
        if (strcmp(files[i].name, request->params[0]) == 0) {
            send_file(request, files[i].type, files[i].text);
            return;
        }
    }
    reply_error(request, 404, "not_found", "the dashboard has no such file");
}

ROUTE("GET", "/dashboard/{file}", get_file, .auth = FOR_ANYONE);
