/* common/config/template.h: ${...} in the config's strings. Variables of the environment are filled
 * in when the config is read; ${user}, ${tenant}, ${secret.X} and ${tenant_secret.X} at each use.
 * $${ stands for a plain ${. What is filled in is never read as a template itself. */
#pragma once

#include "common/error.h"

/* Appends the value of the placeholder `name`, or fails. */
typedef bool template_filler(void *arg, struct str name, struct buf *out, struct err *err);

bool template_fill(struct buf *out, const char *template, template_filler *fill, void *arg,
                   struct err *err);

/* Appends `template` with only the environment's part filled in, which is again a template. */
bool template_expand_env(struct buf *out, const char *template, struct err *err);

void template_quote(struct buf *out, struct str text); /* Appends a template that gives `text`. */
