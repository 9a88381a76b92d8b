// Bindings of the kernels that `ccm.learn` calls.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"
#include "knn/search.hpp"
#include "learning/dual_ascent.hpp"
#include "learning/linear_weights.hpp"

namespace ccm {
namespace {

using namespace nb::literals;

using Sparse = std::tuple<Integers, Integers, Reals>;  // SciPy's indptr, indices and data.
using Features = std::tuple<Array<std::int32_t, 2>, Array<double, 2>, Sparse>;

// The search checks its input once, so it works on copies, which no other thread can change.
template <typename T, typename... Traits>
std::vector<T> copied(const nb::ndarray<const T, Traits...>& array) {
    return {array.data(), array.data() + array.size()};
}

template <typename Index>
std::vector<Index> indices(const Integers& array) {
    std::vector<Index> result(array.size());
    std::ranges::transform(view(array), result.begin(), [](std::int64_t index) {
        knn::require(std::in_range<Index>(index), "a sparse matrix has an index out of range");
        return static_cast<Index>(index);
    });
    return result;
}

knn::Lists lists_of(const Sparse& matrix) {
    const auto& [starts, items, amounts] = matrix;
    return {indices<std::size_t>(starts), indices<std::uint32_t>(items), copied(amounts)};
}

knn::Rows rows_of(const Features& features) {
    const auto& [categories, numbers, bags] = features;
    return {{categories.shape(0), categories.shape(1), copied(categories)},
            {numbers.shape(0), numbers.shape(1), copied(numbers)},
            lists_of(bags)};
}

// Lets Ctrl-C through. Taking the GIL may mean a wait for another thread, so it is seldom taken.
knn::Poll signal_check() {
    using Clock = std::chrono::steady_clock;
    return [last = Clock::now()]() mutable {
        if (Clock::now() - last < std::chrono::milliseconds(100)) {
            return;
        }
        const WithGil gil;
        if (PyErr_CheckSignals() != 0) {
            throw nb::python_error();
        }
        last = Clock::now();
    };
}

knn::Index make_index(const Features& features, const Sparse& classes, const Reals& weights,
                      double bag_weight, double threshold, double tolerance, std::size_t depth,
                      std::size_t rare_rows) {
    const knn::Rows rows = rows_of(features);
    knn::Lists counts = lists_of(classes);
    knn::Settings settings{copied(weights), bag_weight, threshold, tolerance, depth, rare_rows};
    const WithoutGil released;
    return {rows, std::move(counts), std::move(settings), signal_check()};
}

// Keeps the cache of similarities from one call to the next.
class KnnSearch {
  public:
    KnnSearch(const knn::Index& index, std::size_t cache_cells)
        : index_(index), cache_cells_(cache_cells) {}

    nb::tuple nearest(const Features& features, std::size_t k) {
        const knn::Rows queries = rows_of(features);
        // A call takes the cache for itself, so that a call from another thread cannot share it.
        auto cache = std::move(cache_);
        if (!cache) {
            cache = std::make_unique<knn::Similarities>(index_, cache_cells_);
        }
        knn::Neighbours found;
        {
            const WithoutGil released;
            found = knn::nearest(index_, *cache, queries, k, signal_check());
        }
        cache_ = std::move(cache);
        const auto& [starts, items, amounts] = found.counts;
        return nb::make_tuple(
            to_numpy(found.distances, {queries.size(), k}),
            nb::make_tuple(to_numpy(starts, {starts.size()}), to_numpy(items, {items.size()}),
                           to_numpy(amounts, {amounts.size()})));
    }

  private:
    const knn::Index& index_;
    std::size_t cache_cells_;
    std::unique_ptr<knn::Similarities> cache_;
};

double ascend_duals(const Sparse& rows, const Reals& margins, const Integers& groups,
                    const Reals& softness, const Reals& curvature, const Integers& order,
                    const WritableArray<double>& duals, const WritableArray<double>& totals,
                    const WritableArray<double>& weights) {
    const auto& [starts, columns, values] = rows;
    const WithoutGil released;
    return learning::ascend({view(starts), view(columns), view(values), view(margins), view(groups),
                             view(softness), view(curvature)},
                            view(order), {view(duals), view(totals), view(weights)});
}

using FeatureRows = std::tuple<Integers, Array<std::int32_t>, Array<float>>;
using Matrix = WritableArray<double, 2>;

learning::Design design_of(const FeatureRows& rows, const Matrix& weights, const Matrix& by_row) {
    const auto& [starts, features, amounts] = rows;
    const learning::Design design(view(starts), view(features), view(amounts), weights.shape(0));
    if (by_row.shape(0) != design.rows() || by_row.shape(1) != weights.shape(1)) {
        throw nb::value_error("each row needs a number for each class");
    }
    return design;
}

learning::Weights weights_of(const Matrix& values, const Matrix& lag, double steps) {
    if (lag.size() != values.size()) throw nb::value_error("each weight needs a lag");
    return {values.shape(1), view(values), view(lag), steps};
}

// Matrices are written in place, so a converted copy would not do.
void bind_linear_weights(nb::module_& module) {
    module.def(
        "apply_weights",
        [](const FeatureRows& rows, const Matrix& weights, const Matrix& scores) {
            learning::apply(design_of(rows, weights, scores), view(weights), weights.shape(1),
                            view(scores));
        },
        "rows"_a, "weights"_a, "scores"_a.noconvert());
    module.def(
        "perceptron_step",
        [](const FeatureRows& rows, const Matrix& gradient, const Matrix& values, const Matrix& lag,
           double steps, bool is_damped) {
            learning::perceptron_step(design_of(rows, values, gradient), view(gradient),
                                      weights_of(values, lag, steps), is_damped);
        },
        "rows"_a, "gradient"_a, "values"_a.noconvert(), "lag"_a.noconvert(), "steps"_a,
        "is_damped"_a);
    module.def(
        "adagrad_step",
        [](const FeatureRows& rows, const Matrix& gradient, const Matrix& values, const Matrix& lag,
           double steps, const Matrix& squares, const Reals& decay, double rate) {
            if (squares.size() != values.size() || decay.size() != values.shape(0)) {
                throw nb::value_error("each weight needs a square, and each feature a decay");
            }
            learning::adagrad_step(design_of(rows, values, gradient), view(gradient),
                                   weights_of(values, lag, steps), view(squares), view(decay),
                                   rate);
        },
        "rows"_a, "gradient"_a, "values"_a.noconvert(), "lag"_a.noconvert(), "steps"_a,
        "squares"_a.noconvert(), "decay"_a, "rate"_a);
}

}  // namespace

void bind_learning(nb::module_& module) {
    bind_linear_weights(module);
    nb::class_<knn::Index>(module, "KnnIndex")
        .def(nb::new_(&make_index), "rows"_a, "classes"_a, "weights"_a, "bag_weight"_a,
             "threshold"_a, "tolerance"_a, "depth"_a, "rare_rows"_a);
    nb::class_<KnnSearch>(module, "KnnSearch")
        .def(nb::init<const knn::Index&, std::size_t>(), "index"_a, "cache_cells"_a,
             nb::keep_alive<1, 2>())
        .def("nearest", &KnnSearch::nearest, "queries"_a, "k"_a);
    // The last three are updated in place, so a converted copy would not do.
    module.def("ascend_duals", &ascend_duals, "rows"_a, "margins"_a, "groups"_a, "softness"_a,
               "curvature"_a, "order"_a, "duals"_a.noconvert(), "totals"_a.noconvert(),
               "weights"_a.noconvert());
}

}  // namespace ccm
