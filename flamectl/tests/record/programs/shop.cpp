// Names that are mangled.
#include <string>
#include "spin.h"

namespace shop {
struct Cart {
    template <typename T> KEEP void add(T, const std::string &) { spin(0.4); }
    KEEP void operator()(int count) { add(count, "tea"); }
};
}

int main() { shop::Cart()(3); }
