#include <stdio.h>

#include "tests/test.h"
#include "workers/api/metrics/series.h"

static struct str written(const struct family *family)
{
    static struct buf out;
    family_write(&out, family);
    return buf_str(&out);
}

TEST(a_histogram_counts_each_bound_as_its_own_and_adds_up)
{
    static struct family waits = { "waits", "Waits.", { "who" }, .is_histogram = true };
    family_observe(&waits, str_of("a"), 10);
    family_observe(&waits, str_of("a"), 11);
    family_observe(&waits, str_of("a"), 600001);
    struct str text = written(&waits);
    assert_contains(text, "{who=\"a\",le=\"0.01\"} 1\nwaits_bucket{who=\"a\",le=\"0.025\"} 2\n");
    assert_contains(text, "le=\"600\"} 2\nwaits_bucket{who=\"a\",le=\"+Inf\"} 3\n"
                          "waits_sum{who=\"a\"} 600.022\nwaits_count{who=\"a\"} 3\n");
}

TEST(a_label_stays_inside_its_quotes)
{
    static struct family calls = { "calls", "Calls.", { "who" }, .is_histogram = false };
    family_count(&calls, str_of("a\"} 1\n\\"), NO_STR, 2);
    assert_text(written(&calls), "# HELP calls Calls.\n# TYPE calls counter\n"
                                 "calls{who=\"a\\\"} 1\\n\\\\\"} 2\n");
}

TEST(labels_past_the_limit_share_one_series)
{
    static struct family calls = { "calls", "Calls.", { "who", "how" }, .is_histogram = false };
    for (int i = 0; i < MOST_SERIES + 5; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        family_count(&calls, str_of(name), str_of("ok"), 1);
    }
    family_count(&calls, str_of("0"), str_of("ok"), 1);
    struct str text = written(&calls);
    ck_assert_uint_eq(calls.count, MOST_SERIES + 1);
    assert_contains(text, "calls{who=\"other\",how=\"other\"} 5\n");
    assert_contains(text, "calls{who=\"0\",how=\"ok\"} 2\n");
}
