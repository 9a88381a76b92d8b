// The extension module `ccm.core.native`. Its types are in `native.pyi`.
#include <nanobind/nanobind.h>

namespace ccm {
void bind_learning(nanobind::module_& module);
}

NB_MODULE(native, module) {
    module.doc() = "ccm's compiled core.";
    ccm::bind_learning(module);
}
