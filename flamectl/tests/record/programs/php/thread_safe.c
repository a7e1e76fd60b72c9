/* What is read of a thread-safe PHP 8.2, with one frame in a second thread. */
#include <pthread.h>
#include <stdio.h>

#define EXPORTED __attribute__((visibility("default"), noipa))

struct string { long counts, hash, length; char bytes[16]; };
struct function { char type; struct string *name; void *scope; char more[128]; struct string *file; int lines[2]; };
struct frame { void *instruction, *more[2]; struct function *function; void *this; long flags; struct frame *caller; };
struct globals { char more[488]; struct frame *current; };

__thread long before[4] = {1};
__thread char *_tsrm_ls_cache;
__attribute__((visibility("default"))) size_t executor_globals_offset = 64;
const char header[] = "X-Powered-By: PHP/8.2.0";
#define GLOBALS ((struct globals *)(_tsrm_ls_cache + executor_globals_offset))

EXPORTED int zend_is_executing(void) { return GLOBALS->current != NULL; }
EXPORTED struct string *zend_get_executed_filename_ex(void) { return GLOBALS->current->function->file; }
EXPORTED void execute_ex(void) { for (;;); }

static void *serve(void *unused) {
    static struct string name = {0, 1, 5, "total"}, file = {0, 2, 8, "shop.php"};
    static struct function function = {.type = 2, .name = &name, .file = &file};
    static struct frame frame = {.function = &function, .flags = 1 << 17};
    static long storage[128];
    name.counts = file.counts = function.lines[0] = 1;
    frame.this = _tsrm_ls_cache = (char *)storage;
    GLOBALS->current = &frame;
    fclose(fopen("ready", "w"));
    execute_ex();
    return unused;
}

EXPORTED int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, serve, NULL);
    return pthread_join(thread, NULL);
}
