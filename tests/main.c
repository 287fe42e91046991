/* tests/main.c: the main() of every test program. */
#include "tests/test.h"

#include <errno.h>
#include <stdlib.h>

/* Far beyond any test's need: it only ends a wait whose condition never comes. */
enum { TIMEOUT_SECONDS = 120 };

static Suite *suite;

void test_register(const TTest *test, int count)
{
    if (!suite)
        suite = suite_create(program_invocation_short_name);
    TCase *tcase = tcase_create(test->name);
    tcase_set_timeout(tcase, TIMEOUT_SECONDS);
    tcase_add_loop_test(tcase, test, 0, count);
    suite_add_tcase(suite, tcase);
}

int main(void)
{
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
