// Finds where known values are in the structures of the method that calls `measure`, and of its class.
#include <ruby.h>
#include <ruby/debug.h>
#include <ruby/version.h>

extern void *ruby_current_vm_ptr __attribute__((weak));
extern void *rb_shape_get_shape_by_id(unsigned) __attribute__((weak));

static VALUE word(VALUE structure, size_t offset) { return *(VALUE *)(structure + offset); }

static size_t offset_of(VALUE value, VALUE structure, size_t bytes) {
    for (size_t offset = 0; offset < bytes; offset += sizeof(VALUE))
        if (word(structure, offset) == value) return offset;
    rb_raise(rb_eRuntimeError, "a structure has changed too much for its fields to be found");
}

static VALUE measure(int count, VALUE *arguments, VALUE self) {
    int version = RUBY_API_VERSION_MAJOR * 100 + RUBY_API_VERSION_MINOR, lines[2];
    VALUE frames[2], class = arguments[0];
    rb_profile_frames(0, 2, frames, lines);
    VALUE definition = word(frames[1], 16), sequence = word(definition, 8), body = word(sequence, 16);

    // The arguments are at the low end of the VM's stack, and the control frames at the high end.
    VALUE frame = (VALUE)arguments + offset_of(sequence, (VALUE)arguments, 1 << 20);
    size_t path = offset_of(rb_profile_frame_base_label(frames[1]), body, 256) - 8;
    size_t table = path + (version == 301 ? 56 : 48);
    if (*(int *)word(body, table) != lines[1]) rb_raise(rb_eRuntimeError, "the table of lines has moved");
    int has_fields = version > 302;

    printf("%d\n", version);
    printf("frame_bytes: %zu,\n", 8 + offset_of(sequence, frame + 8, 128));
    printf("body_path: %zu,\n", path);
    printf("body_lines: %zu,\n", table);
    printf("body_holder: %zu,\n", offset_of(sequence, body, 256));
    printf("definition_name: %zu,\n", offset_of(rb_intern("nest"), definition, 64));
    printf("class_path: %zu,\n", has_fields ? offset_of(rb_mod_name(class), class, 160) : 0);
    printf("class_attached: %zu,\n", has_fields ? offset_of(class, rb_singleton_class(class), 160) : 0);
    printf("is_singleton: %d,\n", RUBY_FL_SINGLETON);
    printf("attached_id: %zu,\n", has_fields ? 0 : rb_intern("__attached__"));
    printf("vm_shapes: %zu,\n",
           version == 302 ? offset_of((VALUE)rb_shape_get_shape_by_id(0), (VALUE)ruby_current_vm_ptr, 4096) : 0);
    return Qnil;
}

void Init_probe(void) { rb_define_global_function("measure", measure, -1); }
