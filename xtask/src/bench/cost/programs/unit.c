#include <stdio.h>
#include <string.h>

int report(const char *text) {
    int sum = 0;
    for (size_t at = 0; at < strlen(text); at++) sum += text[at] * NUMBER;
    return printf("%d\n", sum);
}
