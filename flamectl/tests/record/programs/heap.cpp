// Allocates through the forms of new and delete.
struct alignas(64) Line { char bytes[128]; };
void *volatile kept;

__attribute__((noipa)) void objects() {
    for (int round = 0; round < 100; round++) {
        delete static_cast<long *>(kept = new long);
        delete[] static_cast<char *>(kept = new char[92]);
        delete static_cast<Line *>(kept = new Line);
    }
    kept = new char[500];
}

int main() { objects(); }
