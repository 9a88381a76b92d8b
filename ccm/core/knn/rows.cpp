#include "knn/rows.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ccm::knn {
namespace {

bool all_finite(const std::vector<double>& numbers) {
    return std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); });
}

}  // namespace

void Lists::check(std::size_t lists, std::size_t width) const {
    require(starts.size() == lists + 1, "a sparse matrix has the wrong number of rows");
    require(starts.front() == 0 && std::ranges::is_sorted(starts) &&
                starts.back() == items.size() && items.size() == amounts.size(),
            "the row starts of a sparse matrix do not fit its entries");
    require(this->width() <= width, "a sparse matrix has a column out of range");
    require(all_finite(amounts), "a sparse matrix has an entry that is not finite");
}

std::size_t Lists::width() const {
    return items.empty() ? 0 : std::size_t{std::ranges::max(items)} + 1;
}

Lists Lists::transposed() const {
    Lists result{std::vector<std::size_t>(width() + 1), items, amounts};
    for (const std::uint32_t item : items) {
        ++result.starts[std::size_t{item} + 1];
    }
    std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
    std::vector<std::size_t> next = result.starts;
    for (std::size_t list = 0; list < size(); ++list) {
        for_each(list, [&](std::uint32_t item, double amount) {
            result.items[next[item]] = static_cast<std::uint32_t>(list);
            result.amounts[next[item]++] = amount;
        });
    }
    return result;
}

void Rows::check(std::size_t terms) const {
    require(numbers.rows == size(), "categories and numbers differ in their number of rows");
    require(all_finite(numbers.cells), "a number is not finite");
    bags.check(size(), terms);
}

void Tally::move_to(Lists& lists) {
    for (const std::uint32_t item : held_) {
        lists.add(item, totals_[item]);
        totals_[item] = 0;
    }
    lists.end_list();
    held_.clear();
}

}  // namespace ccm::knn
