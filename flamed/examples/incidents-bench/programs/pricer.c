/* Answers each line with a line. `apply_tax` has 40% of its time. */
#include <stdio.h>

#define APART __attribute__((noinline))
enum { ITEMS = 100000, TAX_ROUNDS = 1 };
static volatile unsigned sink;

/* room */

APART static void parse(void) {
    for (unsigned i = 0; i < 5 * ITEMS; i++) sink = sink * 31 + i;
}

APART static void apply_tax(void) {
    for (unsigned i = 0; i < 8 * ITEMS * TAX_ROUNDS; i++) sink = sink * 33 ^ i;
}

APART /* inlinable */ static void discount(void) {
    for (unsigned i = 0; i < 3 * ITEMS; i++) sink = sink * 17 - i;
}

APART static void price(void) {
    apply_tax();
    discount();
    sink++;
}

APART static void reply(void) {
    for (unsigned i = 0; i < 4 * ITEMS; i++) sink = sink * 9 + (i >> 1);
    puts("ok");
    fflush(stdout);
}

int main(void) {
    while (getchar() != EOF) {
        parse();
        price();
        reply();
    }
}
