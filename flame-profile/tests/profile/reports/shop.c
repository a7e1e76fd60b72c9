// Has callers that share a callee, and a function that calls itself.
volatile long sum;

#define SPIN(millions) \
    for (long i = 0; i < millions * 1000000; i++) sum += i

void hash(void) { SPIN(4); }

void parse(void) {
    SPIN(3);
    hash();
}

void walk(int depth) {
    SPIN(1);
    depth ? walk(depth - 1) : hash();
}

void render(void) {
    hash();
    walk(2);
}

int main(void) {
    for (int round = 0; round < 8; round++) {
        parse();
        render();
        SPIN(1);
    }
}
