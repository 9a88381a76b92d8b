// Why an assignment scores badly: for a few variables, sets of options that include its own, such
// that every assignment inside all of them scores no better.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/domains.hpp"

namespace ccm {

class Nogood {
  public:
    struct Literal {
        int variable;
        std::vector<std::uint8_t> has;  // for each option
    };

    Nogood(const Domains& domains, Choice choice) : domains(domains), choice(choice) {}

    // Keep only the variable's options for which `keeps(option)` holds.
    template <class Keeps>
    void restrict(int variable, const Keeps& keeps) {
        std::vector<std::uint8_t>* has = nullptr;
        for (int option = 0; option < domains.size[variable]; ++option) {
            if (keeps(option)) continue;
            if (has == nullptr) has = &options_of(variable);
            (*has)[option] = 0;
        }
    }

    // Keep a box of the table's cells around the chosen one, in all of which `keeps(cell)` holds.
    // The box grows greedily, one axis at a time.
    template <class Keeps>
    void restrict(const Scope& scope, const Keeps& keeps) {
        std::vector<std::size_t> box{scope.cell(domains, choice)};
        std::size_t stride = scope.cells(domains);
        for (int axis = 0; axis < scope.arity; ++axis) {
            const int variable = scope[axis];
            stride /= domains.size[variable];
            const std::size_t known = box.size();
            restrict(variable, [&](int option) {
                if (option == choice[variable]) return true;
                const auto moved = [&](std::size_t k) {
                    return box[k] - choice[variable] * stride + option * stride;
                };
                for (std::size_t k = 0; k < known; ++k) {
                    if (!keeps(moved(k))) return false;
                }
                if (axis + 1 == scope.arity) return true;
                for (std::size_t k = 0; k < known; ++k) box.push_back(moved(k));
                return true;
            });
        }
    }

    const Domains& domains;
    Choice choice;
    std::vector<Literal> literals;

  private:
    std::vector<std::uint8_t>& options_of(int variable) {
        // A variable may have several literals, so only a short way back is searched.
        const std::size_t nearby = literals.size() > 16 ? literals.size() - 16 : 0;
        for (std::size_t k = nearby; k < literals.size(); ++k) {
            if (literals[k].variable == variable) return literals[k].has;
        }
        literals.push_back({variable, std::vector<std::uint8_t>(domains.size[variable], 1)});
        return literals.back().has;
    }
};

}  // namespace ccm
