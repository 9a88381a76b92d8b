// The extension module `ccm.core.native`. Its types are in `native.pyi`.
#include <nanobind/nanobind.h>

NB_MODULE(native, module) {
    module.doc() = "ccm's compiled core.";
}
