/* Exports what an interpreter does, with a version that does not exist. */
#include "spin.h"

const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[4096] = {1};
KEEP void PyEval_EvalFrameEx(void) { spin(0.5); }

int main(void) {
    PyEval_EvalFrameEx();
    return 0;
}
