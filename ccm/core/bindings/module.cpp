// The extension module `ccm.core.native`. Its types are in `native.pyi`.
#include <nanobind/nanobind.h>

namespace ccm {
void bind_engine(nanobind::module_& module);
void bind_graphs(nanobind::module_& module);
void bind_learning(nanobind::module_& module);
}  // namespace ccm

NB_MODULE(native, module) {
    module.doc() = "ccm's compiled core.";
    // A model that is alive at exit, as a global is, has leaked nothing.
    nanobind::set_leak_warnings(false);
    ccm::bind_engine(module);
    ccm::bind_graphs(module);
    ccm::bind_learning(module);
}
