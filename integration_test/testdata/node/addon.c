// An addon whose one function calls its argument. These are Node-API's declarations, which never change.
#include <stddef.h>

typedef void *handle;
int napi_get_cb_info(handle env, handle info, size_t *count, handle *arguments, handle *self, void **data);
int napi_call_function(handle env, handle self, handle function, size_t count, const handle *arguments, handle *result);
int napi_create_function(handle env, const char *name, size_t length, handle (*call)(handle, handle), void *data, handle *result);

static handle call_back(handle env, handle info) {
  size_t count = 1;
  handle function, self, result = NULL;
  napi_get_cb_info(env, info, &count, &function, &self, NULL);
  napi_call_function(env, self, function, 0, NULL, &result); // CALL
  return result;
}

handle napi_register_module_v1(handle env, handle exports) {
  napi_create_function(env, "callBack", 8, call_back, NULL, &exports);
  return exports;
}
