#include "decoders/items.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/costs.hpp"

namespace ccm {

void Items::clear() {
    literals_.clear();
    bounds.clear();
    columns.clear();
    items_.clear();
    options_.clear();
    unread_.clear();
}

void Items::close_row(Bounds own) {
    literals_.close();
    bounds.push_back(own);
}

void Items::finish(const Component& component, Watch& watch) {
    const Domains& domains = *component.domains;
    first_option_.assign(1, 0);
    for (const int variable : component.variables) {
        first_option_.push_back(first_option_.back() + domains.size[variable]);
    }
    option_columns_.assign(first_option_.back(), [&](const auto& add) {
        for (int row = 0; row < literals_.size(); ++row) {
            watch.spend(costs::table_lookup * static_cast<double>(literals_[row].size()));
            for (const Literal& literal : literals_[row]) {
                const std::size_t first = first_option_[component.place[literal.variable]];
                for (const int option : literal.options) add(first + option, {row, literal.sign});
            }
        }
    });
    for (std::size_t place = 0; const int variable : component.variables) {
        watch.spend(costs::entry * domains.size[variable]);
        add_variable(variable, first_option_[place++], domains);
    }
    rows.assign(bounds.size(), [&](const auto& add) {
        for (int item = 0; item < size(); ++item) {
            for (const Cell cell : columns[item]) add(cell.at, {item, cell.sign});
        }
    });
}

void Items::add_variable(int variable, std::size_t first_option, const Domains& domains) {
    const auto column = [&](int option) { return option_columns_[first_option + option]; };
    const auto begin = static_cast<int>(options_.size());
    const int end = begin + domains.size[variable];
    options_.resize(end);
    std::iota(options_.begin() + begin, options_.end(), 0);
    // Equal columns come together, and the empty one last.
    const auto precedes = [&](int a, int b) {
        const auto left = column(a);
        const auto right = column(b);
        for (std::size_t k = 0; k < std::min(left.size(), right.size()); ++k) {
            if (left[k].at != right[k].at) return left[k].at < right[k].at;
        }
        return left.size() != right.size() ? left.size() > right.size() : a < b;
    };
    if (!std::is_sorted(options_.begin() + begin, options_.end(), precedes)) {
        std::sort(options_.begin() + begin, options_.end(), precedes);
    }
    const auto end_of_class = [&](int first) {
        int last = first + 1;
        while (last < end && std::ranges::equal(column(options_[first]), column(options_[last]))) {
            ++last;
        }
        return last;
    };
    if (column(options_[begin]).empty()) {
        unread_.push_back(variable);
        return;
    }
    const int split = end_of_class(begin);
    const bool is_binary = split < end && column(options_[split]).empty();
    for (int first = begin; first < end; first = items_.back().end) {
        const int last = first == begin ? split : end_of_class(first);
        items_.push_back({variable, first, last, is_binary ? end : last, domains.first[variable]});
        for (const Cell cell : column(options_[first])) columns.add(cell);
        if (!is_binary) columns.add({static_cast<int>(bounds.size()), 1});
        columns.close();
    }
    if (!is_binary) bounds.push_back({1, 1});
}

std::optional<Mass> Items::weigh(const Component& component, std::vector<Mass>& odds) const {
    Mass whole;
    odds.clear();
    for (int last = -1; const Item& item : items_) {
        const std::span<const double> scores = component.unary_of(item.variable);
        const double shift = peak(scores);
        const Mass on = Mass::of(log_sum(scores, options(item.first, item.split), shift));
        Mass off;
        if (item.split < item.end)
            off = Mass::of(log_sum(scores, options(item.split, item.end), shift));
        if (off.log < -largest_odds) return std::nullopt;
        odds.push_back(on / off);
        whole =
            whole * off * Mass{0, std::exchange(last, item.variable) == item.variable ? 0 : shift};
    }
    for (const int variable : unread_) {
        const std::span<const double> scores = component.unary_of(variable);
        whole = whole * Mass::of(log_sum(
                            scores, std::views::iota(0, component.domains->size[variable]), 0));
    }
    return whole;
}

void Items::spread(std::span<const double> chances, const Component& component,
                   std::span<double> probabilities) const {
    for (std::size_t number = 0; const Item& item : items_) {
        const std::span<const double> scores = component.unary_of(item.variable);
        const std::span<double> own = component.domains->of(item.variable, probabilities);
        const double chance = chances[number++];
        ccm::spread(chance, scores, options(item.first, item.split), own);
        ccm::spread(1 - chance, scores, options(item.split, item.end), own);
    }
    for (const int variable : unread_) {
        softmax(component.unary_of(variable), component.domains->of(variable, probabilities));
    }
}

double Items::write(std::span<const std::uint8_t> is_on, const Component& component,
                    std::span<int> choice) const {
    double total = 0;
    for (std::size_t number = 0; const Item& item : items_) {
        const bool own = is_on[number++] != 0;
        if (!own && item.split == item.end) continue;
        const double* scores = &component.unary[item.offset];
        choice[item.variable] =
            own ? best(scores, item.first, item.split) : best(scores, item.split, item.end);
        total += scores[choice[item.variable]];
    }
    for (const int variable : unread_) {
        choice[variable] = argmax(component.unary_of(variable));
        total += component.unary_of(variable)[choice[variable]];
    }
    return total;
}

}  // namespace ccm
