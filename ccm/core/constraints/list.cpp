// The global constraints, by the language's names for them.
#include <array>
#include <stdexcept>
#include <string>
#include <utility>

#include "constraints/circuit.hpp"
#include "constraints/clusters.hpp"
#include "constraints/projective.hpp"
#include "constraints/regular.hpp"
#include "constraints/tree.hpp"

namespace ccm {
namespace {

template <class Constraint>
constexpr GlobalKind kind(std::string_view name) {
    return {name, Constraint::meaning,
            [](Nodes nodes, const Domains& domains) -> std::unique_ptr<Global> {
                return std::make_unique<Constraint>(std::move(nodes), domains);
            }};
}

constexpr std::array kinds{
    kind<Tree>("tree"),       kind<Projective>("projective"), kind<Circuit>("circuit"),
    kind<Regular>("pattern"), kind<Clusters>("clusters"),
};

}  // namespace

const GlobalKind& global_named(std::string_view name) {
    for (const GlobalKind& each : kinds) {
        if (each.name == name) return each;
    }
    throw std::invalid_argument("the core has no global constraint " + std::string(name));
}

}  // namespace ccm
