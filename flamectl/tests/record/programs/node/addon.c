// A Node add-on whose only function works a little, and then calls its argument.
#include <stddef.h>

typedef void *Handle;
int napi_get_cb_info(Handle env, Handle info, size_t *count, Handle *arguments, Handle *self, void **data);
int napi_call_function(Handle env, Handle self, Handle function, size_t count, Handle *arguments, Handle *result);
int napi_create_function(Handle env, const char *name, size_t length, Handle (*run)(Handle, Handle), void *data,
                         Handle *result);

__attribute__((noinline)) void addon_work(void) {
    for (volatile int round = 0; round < 60000; round++) {
    }
}

Handle addon_relay(Handle env, Handle info) {
    size_t count = 1;
    Handle function, self, result = NULL;
    napi_get_cb_info(env, info, &count, &function, &self, NULL);
    addon_work();
    napi_call_function(env, self, function, 0, NULL, &result);
    return result;
}

Handle napi_register_module_v1(Handle env, Handle exports) {
    Handle function = exports;
    napi_create_function(env, "relay", 5, addon_relay, NULL, &function);
    return function;
}
