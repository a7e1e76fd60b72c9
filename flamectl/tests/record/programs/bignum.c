/* Multiplies in libgmp, whose assembly has neither unwind information nor frame pointers. */
#include <gmp.h>
#include "spin.h"

static KEEP void multiply(mpz_t product, mpz_t factor) {
    mpz_mul(product, factor, factor);
    mpz_add_ui(product, product, 1);
    mpz_mul(product, product, factor);
}

int main(void) {
    mpz_t factor, product;
    mpz_inits(factor, product, NULL);
    mpz_ui_pow_ui(factor, 3, 20000);
    while (cpu_seconds() < 0.5) multiply(product, factor);
    return 0;
}
