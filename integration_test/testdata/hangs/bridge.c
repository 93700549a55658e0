// The native half of Bridge.java.
#include <jni.h>
#include <pthread.h>

static pthread_mutex_t device = PTHREAD_MUTEX_INITIALIZER;

JNIEXPORT void JNICALL Java_Bridge_poll(JNIEnv *env, jclass bridge) {
	pthread_mutex_lock(&device);
	(*env)->CallStaticVoidMethod(env, bridge, (*env)->GetStaticMethodID(env, bridge, "onEvent", "()V"));
	pthread_mutex_unlock(&device);
}

JNIEXPORT void JNICALL Java_Bridge_flush(JNIEnv *env, jclass bridge) {
	pthread_mutex_lock(&device);
	pthread_mutex_unlock(&device);
}
