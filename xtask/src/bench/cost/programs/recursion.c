// Works 500 calls deep until it is ended.
static volatile unsigned long sum;

__attribute__((noinline)) static void descend(int depth) {
    if (depth == 0)
        for (int turn = 0; turn < 1000000; turn++) sum += turn;
    else
        descend(depth - 1);
    sum++;
}

int main(void) {
    for (;;) descend(500);
}
