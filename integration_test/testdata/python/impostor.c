// Has the symbols of a Python that cannot be read: PyPy, or else a CPython of some VERSION, or one that is too old to say.
#include <stdio.h>
#include <unistd.h>

#ifdef PYPY
void pypy_main_startup(void) {}
#else
void Py_GetVersion(void) {}
// The list of interpreters is not empty, wherever a version has it.
void *_PyRuntime[1024] = {[0 ... 1023] = _PyRuntime};
#endif
#ifdef VERSION
const unsigned long Py_Version = VERSION;
#endif

int main(void) {
    puts("ready");
    fflush(stdout);
    pause();
}
