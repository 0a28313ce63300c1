/* The watch's account of CPU time, for totals that only a race in /proc would give. */
#include "base/util.h"
#include "keeper/polled_limits.h"

#include <stdio.h>

/* A tree with one core has run for ten seconds. Then it is looked at every 100 ms. */
static bool ends_in_debt(const int *totals_in_ms)
{
    struct polled_limits limits;
    int64_t now = 10 * SECOND;

    polled_limits_begin(&limits, &(struct tree_limits){.cpus = 1}, 0);
    polled_limits_charge(&limits, now, now);
    for (; *totals_in_ms; totals_in_ms++) {
        now += 100 * MILLISECOND;
        polled_limits_charge(&limits, *totals_in_ms * MILLISECOND, now);
    }
    return limits.cpu_debt > 0;
}

int main(void)
{
    static const struct {
        const char *name;
        int totals[8];
        bool in_debt;
    } cases[] = {
        {"its share", {10100, 10200}, false},
        {"twice its share", {10200, 10400}, true},
        {"a child missed by one look", {1000, 10200}, false},
        {"a child missed by two looks", {1000, 2000, 10300}, false},
        {"too much after a child is lost for good", {10, 10, 10, 10, 10, 500}, true},
    };
    size_t failed = 0;

    for (size_t i = 0; i < LENGTH(cases); i++) {
        if (ends_in_debt(cases[i].totals) != cases[i].in_debt) {
            printf("wrongly charged: %s\n", cases[i].name);
            failed++;
        }
    }
    printf("%zu passed, %zu failed\n", LENGTH(cases) - failed, failed);
    return failed > 0;
}
