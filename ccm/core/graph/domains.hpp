// Ground variables, numbered from 0. Variable v takes one of its options, 0 to `size[v] - 1`.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace ccm {

// An option for every variable.
using Choice = std::span<const int>;

struct Domains {
    std::vector<int> size;
    // Where each variable starts in an array that has a number for every option; then its length.
    std::vector<std::size_t> first{0};

    void add(int options) {
        size.push_back(options);
        first.push_back(first.back() + static_cast<std::size_t>(options));
    }

    void clear() {
        size.clear();
        first.assign(1, 0);
    }

    // One variable's part of such an array.
    template <class Number>
    [[nodiscard]] std::span<Number> of(int variable, std::span<Number> all) const {
        return all.subspan(first[variable], static_cast<std::size_t>(size[variable]));
    }
};

// The variables of a table, whose cells are in row-major order.
struct Scope {
    static constexpr int widest = 6;

    std::array<int, widest> variables{};
    int arity = 0;

    [[nodiscard]] const int* begin() const { return variables.data(); }
    [[nodiscard]] const int* end() const { return variables.data() + arity; }
    [[nodiscard]] int operator[](int axis) const { return variables[axis]; }
    void push_back(int variable) { variables[arity++] = variable; }

    [[nodiscard]] std::size_t cell(const Domains& domains, Choice choice) const {
        std::size_t cell = 0;
        for (const int variable : *this) cell = cell * domains.size[variable] + choice[variable];
        return cell;
    }

    [[nodiscard]] std::size_t cells(const Domains& domains) const {
        std::size_t cells = 1;
        for (const int variable : *this) cells *= domains.size[variable];
        return cells;
    }

    // Without the variables that have one option, which leaves every cell where it was.
    [[nodiscard]] Scope free(const Domains& domains) const {
        Scope free;
        for (const int variable : *this) {
            if (domains.size[variable] > 1) free.push_back(variable);
        }
        return free;
    }

    friend bool operator==(const Scope&, const Scope&) = default;
};

// The first largest.
inline int argmax(std::span<const double> scores) {
    int best = 0;
    double top = scores[0];
    for (int option = 1; option < std::ssize(scores); ++option) {
        best = scores[option] > top ? option : best;
        top = std::max(top, scores[option]);
    }
    return best;
}

}  // namespace ccm
