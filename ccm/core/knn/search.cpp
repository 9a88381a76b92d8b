// A query first tries the rows that share one of its rare values, which gives a good bound early.
// Then it walks the trie, nearest branch first, and leaves a branch once that is farther than the
// k-th distance so far. The rows under the leaves that it reaches gather in a batch. The remaining
// features are added to the batch one at a time, and each drops the rows that it puts past the
// bound.
#include "knn/search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>

namespace ccm::knn {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Batches start small, to find a bound soon, and double.
constexpr std::size_t kFirstBatch = 16;
constexpr std::size_t kFullBatch = 512;
constexpr std::size_t kRareBatch = 128;
constexpr std::size_t kNumbersAtOnce = 4;
constexpr std::size_t kWorkPerPoll = std::size_t{1} << 20;

// A query's value in one column of categories.
struct Probe {
    std::uint32_t value;
    double weight;  // 0 if the column is equally far from all rows that are still to be tried.
    std::span<const double> similarities;

    [[nodiscard]] bool is_overlap() const { return similarities.size() == 1; }

    // Written without branches, which would be mispredicted half of the time.
    [[nodiscard]] double distance_to(std::uint32_t other) const {
        const double similarity =
            similarities[std::min<std::size_t>(other, similarities.size() - 1)];
        return weight * static_cast<double>(other != value) * (1 - similarity);
    }
};

// Rows, each with its distance over the features that have been added so far.
struct Batch {
    std::array<std::uint32_t, kFullBatch> rows{};
    std::array<double, kFullBatch> distances{};
    std::size_t size = 0;

    void push(std::uint32_t row, double distance) {
        rows[size] = row;
        distances[size++] = distance;
    }

    // Sets each distance to `update(row, distance)`, and keeps the rows within the bound.
    template <typename Update>
    void filter(double bound, Update update) {
        std::size_t kept = 0;
        for (std::size_t i = 0, end = size; i < end; ++i) {
            const std::uint32_t row = rows[i];
            const double distance = update(row, distances[i]);
            rows[kept] = row;
            distances[kept] = distance;
            kept += static_cast<std::size_t>(distance <= bound);
        }
        size = kept;
    }
};

// A node of the trie that is still to be visited.
struct Branch {
    double distance;
    std::uint32_t node;
    std::uint32_t depth;
};

struct Candidate {
    double distance;
    std::uint32_t row;
};

class Search {
  public:
    Search(const Index& index, Similarities& similarities, std::size_t k, const Poll& poll)
        : index_(index),
          settings_(index.settings),
          similarities_(similarities),
          poll_(poll),
          best_(k),
          cosines_(settings_.bag_weight > 0 ? index.size : 0),
          is_candidate_(index.size),
          tally_(index.class_count) {}

    // Appends the neighbours of one of the queries to `found`.
    void run(const Rows& queries, std::size_t query, Neighbours& found) {
        std::ranges::fill(best_, kInfinity);
        numbers_ = queries.numbers.row(query);
        fill_cosines(queries.bags, query);
        const double unseen = make_probes(queries.categories.row(query));
        walk(try_rare_values(unseen));
        found.distances.insert(found.distances.end(), best_.begin(), best_.end());
        count_classes(found.counts);
    }

  private:
    [[nodiscard]] double bound() const { return best_.back() + settings_.tolerance; }

    // The place in `best_` at which a distance stands, or would stand.
    auto place_of(double distance) {
        return std::ranges::lower_bound(best_, distance - settings_.tolerance);
    }

    // Polls once in so many steps of work.
    void spend(std::size_t steps) {
        work_ += steps;
        if (work_ >= kWorkPerPoll) {
            work_ = 0;
            poll_();
        }
    }

    void fill_cosines(const Lists& bags, std::size_t query) {
        if (cosines_.empty()) {
            return;
        }
        spend(cosines_.size());
        std::ranges::fill(cosines_, 0.0);
        bags.for_each(query, [&](std::uint32_t term, double amount) {
            index_.postings.for_each(
                term, [&](std::uint32_t row, double other) { cosines_[row] += amount * other; });
        });
    }

    // Gives the distance that all rows have because of values never seen in training.
    double make_probes(std::span<const std::int32_t> values) {
        double unseen = 0;
        probes_.clear();
        for (std::size_t column = 0; column < values.size(); ++column) {
            const auto value = static_cast<std::uint32_t>(values[column]);
            probes_.push_back({value, settings_.weights[column], similarities_.of(column, value)});
            spend(probes_.back().similarities.size());
            if (values[column] < 0) {
                unseen += std::exchange(probes_.back().weight, 0.0);
            }
        }
        return unseen;
    }

    // Tries the rows that share a rare value, and gives the least distance of any other row.
    double try_rare_values(double least) {
        for (std::size_t column = 0; column < probes_.size(); ++column) {
            Probe& probe = probes_[column];
            const Lists& rare = index_.columns[column].rare;
            if (probe.value >= rare.size() ||
                rare.starts[probe.value] == rare.starts[probe.value + 1]) {
                continue;
            }
            rare.for_each(probe.value, [&](std::uint32_t row, double) {
                batch_.push(row, least);
                if (batch_.size == kRareBatch) {
                    finish_batch(0);
                }
            });
            finish_batch(0);
            // Under overlap all other rows differ fully here, so it need not be compared again.
            if (probe.is_overlap()) {
                least += std::exchange(probe.weight, 0.0);
            }
        }
        return least;
    }

    // Completes `best_`, and sees that the candidates include all rows that near.
    void walk(double least) {
        std::size_t limit = kFirstBatch;
        stack_.push_back({least, 0, 0});
        while (!stack_.empty()) {
            const Branch branch = stack_.back();
            stack_.pop_back();
            if (branch.distance > bound()) {
                continue;
            }
            if (branch.depth < settings_.depth) {
                push_children(branch);
                continue;
            }
            const Node leaf = index_.trie[branch.node];
            for (std::uint32_t row = leaf.first; row < leaf.last; ++row) {
                batch_.push(row, branch.distance);
                if (batch_.size == limit) {
                    finish_batch(settings_.depth);
                    limit = std::min(2 * limit, kFullBatch);
                }
            }
        }
        finish_batch(settings_.depth);
    }

    // Stacks the children that are within the bound, with the nearest on top.
    void push_children(const Branch parent) {
        const Probe probe = probes_[parent.depth];
        const Node* const trie = index_.trie.data();
        const Node* first = trie + trie[parent.node].first;
        const Node* last = trie + trie[parent.node].last;
        const double farthest = bound();
        if (probe.is_overlap() && parent.distance + probe.weight > farthest) {
            // Only the child with the query's own value can be near enough.
            first = std::ranges::lower_bound(first, last, probe.value, {}, &Node::value);
            last = first == last ? last : first + 1;
        }
        spend(static_cast<std::size_t>(last - first));
        std::size_t closest = stack_.size();
        double least = kInfinity;
        for (const Node* child = first; child != last; ++child) {
            const double distance = parent.distance + probe.distance_to(child->value);
            if (distance <= farthest) {
                closest = distance < least ? stack_.size() : closest;
                least = std::min(least, distance);
                stack_.push_back(
                    {distance, static_cast<std::uint32_t>(child - trie), parent.depth + 1});
            }
        }
        if (closest < stack_.size()) {
            std::swap(stack_[closest], stack_.back());
        }
    }

    // Adds all features but the first `depth` categories, admits the near rows, and empties the
    // batch.
    void finish_batch(std::size_t depth) {
        spend(batch_.size * (probes_.size() + numbers_.size() + best_.size()));
        const double farthest = bound();
        if (!cosines_.empty()) {
            batch_.filter(farthest, [weight = settings_.bag_weight, cosines = cosines_.data()](
                                        std::uint32_t row, double distance) {
                return distance + (weight * (1 - cosines[row]));
            });
        }
        for (std::size_t column = depth; column < probes_.size() && batch_.size > 0; ++column) {
            if (probes_[column].weight > 0) {
                add_category(probes_[column], index_.columns[column].values, farthest);
            }
        }
        std::size_t column = 0;
        for (; column + kNumbersAtOnce <= numbers_.size(); column += kNumbersAtOnce) {
            add_numbers<kNumbersAtOnce>(column, farthest);
        }
        for (; column < numbers_.size(); ++column) {
            add_numbers<1>(column, farthest);
        }
        for (std::size_t i = 0; i < batch_.size; ++i) {
            if (batch_.distances[i] <= bound() && !is_candidate_[batch_.rows[i]]) {
                admit(batch_.rows[i], batch_.distances[i]);
            }
        }
        batch_.size = 0;
    }

    void add_category(const Probe probe, std::span<const std::uint32_t> values, double farthest) {
        batch_.filter(farthest, [=](std::uint32_t row, double distance) {
            return distance + probe.distance_to(values[row]);
        });
    }

    template <std::size_t Count>
    void add_numbers(std::size_t first, double farthest) {
        std::array<const double*, Count> columns{};
        std::array<double, Count> own{};
        for (std::size_t i = 0; i < Count; ++i) {
            columns[i] = index_.numbers[first + i].data();
            own[i] = numbers_[first + i];
        }
        batch_.filter(farthest, [=](std::uint32_t row, double distance) {
            for (std::size_t i = 0; i < Count; ++i) {
                distance += std::abs(columns[i][row] - own[i]);
            }
            return distance;
        });
    }

    // Makes the row a candidate, and inserts its distance into `best_` unless it is there already.
    void admit(std::uint32_t row, double distance) {
        candidates_.push_back({distance, row});
        is_candidate_[row] = true;
        const double rounded = distance <= settings_.tolerance ? 0 : distance;
        const auto place = place_of(rounded);
        if (place != best_.end() && *place > rounded + settings_.tolerance) {
            std::copy_backward(place, best_.end() - 1, best_.end());
            *place = rounded;
        }
    }

    // Appends a list of class counts for each distance in `best_`, and forgets the candidates.
    void count_classes(Lists& counts) {
        // The candidates at each rank form a linked list. The last rank has those that are too far.
        const std::size_t none = candidates_.size();
        heads_.assign(best_.size() + 1, none);
        next_.resize(candidates_.size());
        for (std::size_t i = 0; i < candidates_.size(); ++i) {
            const auto rank = place_of(candidates_[i].distance) - best_.begin();
            next_[i] = std::exchange(heads_[static_cast<std::size_t>(rank)], i);
            is_candidate_[candidates_[i].row] = false;
        }
        for (std::size_t rank = 0; rank < best_.size(); ++rank) {
            for (std::size_t i = heads_[rank]; i != none; i = next_[i]) {
                index_.classes.for_each(candidates_[i].row, [&](std::uint32_t label, double count) {
                    tally_.add(label, count);
                });
            }
            tally_.move_to(counts);
        }
        candidates_.clear();
    }

    const Index& index_;
    const Settings& settings_;
    Similarities& similarities_;
    const Poll& poll_;
    std::size_t work_ = 0;

    std::vector<double> best_;  // The k least distances so far, rising.
    std::vector<Probe> probes_;
    std::span<const double> numbers_;
    std::vector<double> cosines_;  // Between the query's bag and each row's; empty without bags.
    std::vector<Branch> stack_;
    Batch batch_;
    std::vector<Candidate>
        candidates_;  // The rows that were within the bound when they were tried.
    std::vector<bool> is_candidate_;
    std::vector<std::size_t> heads_;
    std::vector<std::size_t> next_;
    Tally tally_;
};

void check(const Index& index, const Rows& queries, std::size_t k) {
    require(k >= 1 && k <= index.size, "k must be from 1 to the number of training rows");
    queries.check(index.postings.size());
    require(queries.categories.columns == index.columns.size() &&
                queries.numbers.columns == index.numbers.size(),
            "the queries and the training rows differ in their columns");
    require(
        std::ranges::all_of(queries.categories.cells, [](std::int32_t code) { return code >= -1; }),
        "the code of a category is out of range");
}

}  // namespace

Neighbours nearest(const Index& index, Similarities& similarities, const Rows& queries,
                   std::size_t k, const Poll& poll) {
    check(index, queries, k);
    Search search(index, similarities, k, poll);
    Neighbours found;
    for (std::size_t query = 0; query < queries.size(); ++query) {
        search.run(queries, query, found);
    }
    return found;
}

}  // namespace ccm::knn
