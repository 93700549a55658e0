// A program that embeds Python, and says "ready" in the state that its first argument names.
#include <Python.h>
#include <pthread.h>
#include <unistd.h>

static void stand(void) {
    puts("ready");
    fflush(stdout);
    for (;;)
        pause();
}

// A thread of C's enters Python.
static void *visit(void *unused) {
    PyGILState_Ensure();
    PyRun_SimpleString("def visitor():\n host.nested()\nvisitor()");
    return unused;
}

// Python calls this, which runs code in an interpreter of its own on the same thread.
static PyObject *nested(PyObject *module, PyObject *unused) {
    Py_NewInterpreter();
    PyRun_SimpleString("import os\ndef inner():\n os.write(1, b'ready\\n'); os.read(0, 1)\ninner()");
    return NULL;
}

static PyMethodDef methods[] = {{"nested", nested, METH_NOARGS}, {0}};
static PyModuleDef host = {PyModuleDef_HEAD_INIT, "host", NULL, -1, methods};

static PyObject *make_host(void) { return PyModule_Create(&host); }

static PyObject *never_made(void) {
    stand();
    return NULL;
}

static void *allocate_never(void *context, size_t size) { return never_made(); }

int main(int argc, char **argv) {
    if (strcmp(argv[1], "starting") == 0) {
        // Python allocates before it has an interpreter.
        PyMemAllocatorEx allocator;
        PyMem_GetAllocator(PYMEM_DOMAIN_RAW, &allocator);
        allocator.malloc = allocate_never;
        PyMem_SetAllocator(PYMEM_DOMAIN_RAW, &allocator);
        Py_DecodeLocale("text", NULL);
    }
    PyImport_AppendInittab("host", make_host);
    Py_Initialize();
    PyRun_SimpleString("import host");
    if (strcmp(argv[1], "exiting") == 0) {
        Py_AtExit(stand);
        Py_Finalize();
    }
    PyEval_SaveThread();
    pthread_t thread;
    pthread_create(&thread, NULL, visit, NULL);
    pthread_join(thread, NULL);
}
