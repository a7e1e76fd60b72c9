/* Calls back into Java. */
#include <jni.h>

JNIEXPORT jlong JNICALL Java_shop_Shop_relay(JNIEnv *vm, jclass shop, jint rounds) {
    static jmethodID method;
    if (!method) method = (*vm)->GetStaticMethodID(vm, shop, "größe", "(I)J");
    return (*vm)->CallStaticLongMethod(vm, shop, method, rounds) + 1;
}
