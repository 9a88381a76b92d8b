#include "graph/hard_tables.hpp"

#include <algorithm>
#include <bit>

#include "base/costs.hpp"

namespace ccm {
namespace {

// A table as a Boolean function of one literal on each axis.
struct TruthTable {
    Literals literals{};
    unsigned arity = 0;
    unsigned relevant = 0;      // a bit for each axis that has a literal
    std::uint64_t allowed = 0;  // a bit for each set of the literals that hold

    [[nodiscard]] unsigned cases() const { return 1U << arity; }
    [[nodiscard]] bool allows(unsigned holding) const { return (allowed >> holding & 1U) != 0; }
};

// Whether two options of an axis have the same scores, whatever the other axes are at.
bool are_alike(std::span<const double> cells, std::size_t stride, int size, int a, int b) {
    for (std::size_t block = 0; block < cells.size(); block += stride * size) {
        const double* own = &cells[block + a * stride];
        if (!std::equal(own, own + stride, &cells[block + b * stride])) return false;
    }
    return true;
}

// Nothing if the table tells three options of some variable apart.
std::optional<TruthTable> truth_table(std::span<const double> cells, std::span<const int> sizes,
                                      WeightPool& pool) {
    TruthTable truth{.arity = static_cast<unsigned>(sizes.size())};
    truth.literals.fill(-1);
    std::array<std::size_t, Scope::widest> offsets{};
    std::size_t stride = cells.size();
    for (unsigned axis = 0; axis < truth.arity; ++axis) {
        const int size = sizes[axis];
        stride /= size;
        std::vector<std::int64_t> literal(size, 0);
        int other = 0;
        for (int option = 1; option < size; ++option) {
            if (are_alike(cells, stride, size, 0, option)) continue;
            if (other > 0 && !are_alike(cells, stride, size, other, option)) return std::nullopt;
            literal[other = option] = 1;
        }
        if (other == 0) continue;
        truth.literals[axis] = pool.intern(literal);
        truth.relevant |= 1U << axis;
        offsets[axis] = other * stride;
    }
    for (unsigned holding = 0; holding < truth.cases(); ++holding) {
        std::size_t cell = 0;
        for (unsigned axis = 0; axis < truth.arity; ++axis) {
            cell += (holding >> axis & 1U) * offsets[axis];
        }
        if (cells[cell] == 0) truth.allowed |= std::uint64_t{1} << holding;
    }
    return truth;
}

// Tries each way to negate some of the literals.
std::optional<Reading::Cardinality> as_cardinality(const TruthTable& truth, WeightPool& pool) {
    for (unsigned negated = 0; negated < truth.cases() && truth.allowed != 0; ++negated) {
        if ((negated & ~truth.relevant) != 0) continue;
        const auto count = [&](unsigned holding) {
            return std::popcount((holding ^ negated) & truth.relevant);
        };
        Reading::Cardinality found{.literals = truth.literals, .low = Scope::widest, .high = 0};
        for (unsigned holding = 0; holding < truth.cases(); ++holding) {
            if (!truth.allows(holding)) continue;
            found.low = std::min(found.low, count(holding));
            found.high = std::max(found.high, count(holding));
        }
        bool is_equal = true;
        for (unsigned holding = 0; holding < truth.cases() && is_equal; ++holding) {
            const int own = count(holding);
            is_equal = truth.allows(holding) == (found.low <= own && own <= found.high);
        }
        if (!is_equal) continue;
        for (unsigned axis = 0; axis < truth.arity; ++axis) {
            int& literal = found.literals[axis];
            if ((negated >> axis & 1U) != 0) literal = pool.complement(literal);
        }
        return found;
    }
    return std::nullopt;
}

// All pairs that never hold together, if they account for every forbidden cell.
std::vector<Reading::Exclusion> as_exclusions(const TruthTable& truth, WeightPool& pool) {
    std::vector<Reading::Exclusion> found;
    std::uint64_t accounted = truth.allowed;
    const auto literal = [&](unsigned axis, unsigned holding) {
        const int own = truth.literals[axis];
        return (holding >> axis & 1U) != 0 ? own : pool.complement(own);
    };
    for (unsigned pair = 0; pair < truth.cases(); ++pair) {
        if (std::popcount(pair) != 2 || (pair & ~truth.relevant) != 0) continue;
        const int a = std::countr_zero(pair);
        const int b = std::countr_zero(pair & (pair - 1));
        for (const unsigned values : {0U, 1U << a, 1U << b, pair}) {
            std::uint64_t cells = 0;
            for (unsigned holding = 0; holding < truth.cases(); ++holding) {
                if ((holding & pair) == values) cells |= std::uint64_t{1} << holding;
            }
            if ((cells & truth.allowed) != 0) continue;
            accounted |= cells;
            found.push_back({{a, b}, {literal(a, values), literal(b, values)}});
        }
    }
    if (std::popcount(accounted) != static_cast<int>(truth.cases())) found.clear();
    return found;
}

// The forbidden cells of a matrix, if they form blocks that share no row and no column, as those of
// `a != b` do.
std::vector<Reading::Exclusion> as_blocks(std::span<const double> cells, int height, int width,
                                          WeightPool& pool) {
    std::vector<Reading::Exclusion> found;
    std::vector<std::vector<std::int64_t>> rows;
    std::vector<int> block_of(width, -1);
    std::vector<std::int64_t> columns(width);
    for (int row = 0; row < height; ++row) {
        for (int column = 0; column < width; ++column) {
            columns[column] = cells[static_cast<std::size_t>(row) * width + column] == 0 ? 0 : 1;
        }
        const auto forbidden = std::count(columns.begin(), columns.end(), 1);
        if (forbidden == 0) continue;
        if (forbidden == width) return {};
        const int literal = pool.intern(columns);
        const std::vector<int>& support = pool[literal].support;
        if (block_of[support[0]] < 0) {
            for (const int column : support) {
                if (block_of[column] >= 0) return {};
                block_of[column] = static_cast<int>(found.size());
            }
            found.push_back({{0, 1}, {-1, literal}});
            rows.emplace_back(height, 0);
        }
        if (found[block_of[support[0]]].literals[1] != literal) return {};
        rows[block_of[support[0]]][row] = 1;
    }
    for (std::size_t block = 0; block < found.size(); ++block) {
        if (std::count(rows[block].begin(), rows[block].end(), 0) == 0) return {};
        found[block].literals[0] = pool.intern(rows[block]);
    }
    return found;
}

Reading reading_of(std::span<const double> cells, std::span<const int> sizes, WeightPool& pool) {
    Reading reading;
    reading.is_hard = std::all_of(cells.begin(), cells.end(),
                                  [](double score) { return score == 0 || score == -infinity; });
    if (!reading.is_hard) return reading;
    if (const std::optional<TruthTable> truth = truth_table(cells, sizes, pool)) {
        reading.cardinality = as_cardinality(*truth, pool);
        reading.exclusions = as_exclusions(*truth, pool);
    } else if (sizes.size() == 2) {
        reading.exclusions = as_blocks(cells, sizes[0], sizes[1], pool);
    }
    return reading;
}

}  // namespace

const Reading& HardTables::read(const Table& table, const Domains& domains, Watch& watch) {
    static const Reading unknown;
    std::array<int, Scope::widest> sizes{};
    for (int axis = 0; axis < table.scope.arity; ++axis) {
        const int variable = table.scope[axis];
        if (std::count(table.scope.begin(), &table.scope.variables[axis], variable) > 0) {
            return unknown;
        }
        sizes[axis] = domains.size[variable];
    }
    const std::size_t cells = table.scope.cells(domains);
    if (table.scores[0] != 0 && table.scores[0] != -infinity) return unknown;
    const std::uint64_t hash = mix(0, std::bit_cast<std::uintptr_t>(table.scores));
    int number = index_.find(
        hash, [&](int k) { return known_[k].scores == table.scores && known_[k].sizes == sizes; });
    if (number < 0) {
        watch.spend(costs::search_node + costs::table_lookup * static_cast<double>(cells));
        const auto shape = std::span(sizes).first(table.scope.arity);
        known_.push_back({table.scores, sizes, reading_of({table.scores, cells}, shape, pool)});
        number = index_.insert(hash);
    }
    return known_[number].reading;
}

void HardTables::clear() {
    known_.clear();
    index_.clear();
    pool.clear();
}

}  // namespace ccm
