// What the expressions in fields.go need. MINOR is the version of the headers.

#define Py_BUILD_CORE 1
#include <stddef.h>
#include "pyconfig.h"

// The headers were configured for x86-64. These are the settings that differ elsewhere.
#ifndef __x86_64__
#undef HAVE_GCC_ASM_FOR_X64
#undef HAVE_GCC_ASM_FOR_X87
#endif
#if __SIZEOF_POINTER__ == 4
#undef HAVE_GCC_UINT128_T
#undef HAVE___UINT128_T
#undef ALIGNOF_LONG
#undef ALIGNOF_SIZE_T
#undef SIZEOF_LONG
#undef SIZEOF_PTHREAD_T
#undef SIZEOF_SIZE_T
#undef SIZEOF_UINTPTR_T
#undef SIZEOF_VOID_P
#define ALIGNOF_LONG 4
#define ALIGNOF_SIZE_T 4
#define SIZEOF_LONG 4
#define SIZEOF_PTHREAD_T 4
#define SIZEOF_SIZE_T 4
#define SIZEOF_UINTPTR_T 4
#define SIZEOF_VOID_P 4
#endif

#include "Python.h"
#include "frameobject.h"
#include "structmember.h"
#include "pycore_pystate.h"
#if MINOR >= 9
#include "pycore_interp.h"
#include "pycore_runtime.h"
#endif
#if MINOR >= 10
#include "pycore_moduleobject.h"
#endif
#if MINOR >= 11
#include "pycore_dict.h"
#include "pycore_frame.h"
#include "pycore_object.h"
#endif
#if MINOR >= 14
#include "pycore_interpframe_structs.h"
#endif

#define AT offsetof
#define TOLD(member) (DESCRIBED + offsetof(_Py_DebugOffsets, member))

typedef struct _gil_runtime_state GIL;

#if MINOR >= 11
typedef _PyInterpreterFrame FRAME;
typedef PyDictKeysObject KEYS;
#else
typedef PyFrameObject FRAME;
// No installed header has the keys of a dict before 3.11.
typedef struct {
    Py_ssize_t references, dk_size;
    void *lookup;
    Py_ssize_t usable, dk_nentries;
    char dk_indices[];
} KEYS;
#endif

// No header has an RLock. From 3.14 its lock is a byte, and is padded to the same place.
typedef struct {
    PyObject head;
    void *lock;
#if MINOR >= 13
    unsigned long long owner;
#else
    unsigned long owner;
#endif
} RLOCK;
