// The native half of Callback.java.
#include <jni.h>

__attribute__((noinline)) static void call_back(JNIEnv *env, jclass class) {
    (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "inner", "()V"));
    __asm__ volatile("");
}

JNIEXPORT void JNICALL Java_Callback_throughC(JNIEnv *env, jclass class) {
    call_back(env, class);
    __asm__ volatile("");
}
