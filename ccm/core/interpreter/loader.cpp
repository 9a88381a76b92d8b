#include "interpreter/loader.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/costs.hpp"
#include "decoders/kernels.hpp"

namespace ccm {
namespace {

// So many fractions between 0 and 1, as log-odds, suggest that they are probabilities.
constexpr int enough_to_suspect = 3;

double cells_of(const std::vector<int>& sets, const Instance& instance) {
    double cells = 1;
    for (const int set : sets) cells *= static_cast<double>(instance.set(set).size());
    return cells;
}

void load_index(const Item& item, Evaluator& evaluator, Datum& datum) {
    const Instance& instance = evaluator.instance();
    const double places = cells_of(item.axes, instance);
    const double most_cells = instance.program->most_cells;
    const bool may_be_sparse = !item.loop.empty() && item.axes.size() > 1;
    if (places > (may_be_sparse ? 0x1p52 : most_cells)) too_large();
    datum.places = static_cast<std::int64_t>(places);
    datum.slots = datum.entries = static_cast<std::size_t>(datum.places);
    datum.is_sparse = false;
    datum.entry_at.clear();
    if (item.loop.empty()) return;
    std::vector<std::int64_t> kept;
    evaluator.for_each(item.loop, [&] {
        std::int64_t place = 0;
        for (std::size_t k = 0; k < item.axes.size(); ++k) {
            const Set& members = instance.set(item.axes[k]);
            place = place * members.size() + evaluator.position(item.loop[k].slot, members);
        }
        kept.push_back(place);
        return true;
    });
    datum.entries = kept.size();
    datum.is_sparse =
        may_be_sparse &&
        places > std::min(most_cells, costs::dense_slots(static_cast<double>(kept.size())));
    if (datum.is_sparse) {
        datum.slots = kept.size();
        datum.set.clear(kept.size());
        for (const std::int64_t place : kept) datum.set.insert(Value::integer(place));
    } else {
        datum.entry_at.assign(datum.slots, -1);
        for (int entry = 0; const std::int64_t place : kept) datum.entry_at.at(place) = entry++;
    }
}

void check_components(const Item& item, Evaluator& evaluator, const Set& tuples) {
    for (std::int64_t k = 0; !item.axes.empty() && k < tuples.size(); ++k) {
        const TupleView components = evaluator.host().tuples.components(tuples[k]);
        if (components.size() != item.axes.size()) faulty();
        for (std::size_t axis = 0; axis < components.size(); ++axis) {
            if (evaluator.instance().set(item.axes[axis]).position(components[axis]) < 0) faulty();
        }
    }
}

bool is_complete_and_finite(const Datum& input, const Datum& index) {
    for (std::size_t slot = 0; slot < index.slots; ++slot) {
        const Value value = input.values[slot];
        if (value.kind == Kind::missing && index.keeps(slot)) return false;
        if (value.kind == Kind::real && std::isinf(value.number())) return false;
    }
    return true;
}

bool looks_like_probabilities(const std::vector<double>& pairs) {
    int fractions = 0;
    for (std::size_t k = 0; k + 1 < pairs.size(); k += 2) {
        if (pairs[k] != 0 || pairs[k + 1] < 0 || pairs[k + 1] > 1) return false;
        fractions += pairs[k + 1] > 0 && pairs[k + 1] < 1 ? 1 : 0;
    }
    return fractions >= enough_to_suspect;
}

bool are_modest(const std::vector<double>& scores) {
    return kernels().are_below(scores.data(), scores.size(), largest_score);
}

void finish_scores(const Item& item, Evaluator& evaluator, Datum& datum) {
    const Datum& index = evaluator.instance()[item.index];
    const std::size_t cells = index.slots == 0 ? 0 : datum.scores.size() / index.slots;
    for (std::size_t slot = 0; slot < index.entry_at.size(); ++slot) {
        if (!index.keeps(slot)) std::fill_n(datum.scores.data() + slot * cells, cells, 0.0);
    }
    datum.looks_like_probabilities =
        item.type == Type::boolean && !item.is_learned && looks_like_probabilities(datum.scores);
    if (!are_modest(datum.scores)) faulty();
    if (!item.weight) return;
    const double weight = evaluator.value(*item.weight).number();
    if (!std::isfinite(weight)) faulty();
    if (item.weight->op == Op::input && evaluator.instance().item(item.weight->number).is_learned) {
        datum.unweighted = datum.scores;
    }
    for (double& score : datum.scores) score = score == -infinity ? score : score * weight;
    if (!are_modest(datum.scores)) faulty();
}

void load_item(int number, Evaluator& evaluator, Loader::Read read, Datum& datum) {
    const Instance& instance = evaluator.instance();
    const Item& item = instance.item(number);
    const auto fallback = [&] {
        return item.definition ? evaluator.value(*item.definition) : Value{};
    };
    datum.is_regular = true;
    switch (item.kind) {
        case ItemKind::data_set:
            read(number, {}, datum);
            check_components(item, evaluator, datum.set);
            break;
        case ItemKind::set:
            if (const Set& set = evaluator.set(*item.definition, datum.set); &set != &datum.set) {
                datum.set = set;
            }
            break;
        case ItemKind::index:
            load_index(item, evaluator, datum);
            break;
        case ItemKind::join:
            evaluator.build_index(item, datum.join);
            break;
        case ItemKind::input:
            read(number, {}, datum);
            // A default that is not needed is not worked out, since that may fail or warn.
            if (item.definition && std::ranges::count(datum.values, Value{}) > 0) {
                std::ranges::replace(datum.values, Value{}, fallback());
            }
            datum.is_regular = is_complete_and_finite(datum, instance[item.index]);
            break;
        case ItemKind::scores:
            if (static_cast<double>(instance[item.index].slots) * cells_of(item.axes, instance) >
                instance.program->most_cells) {
                too_large();
            }
            read(number, fallback(), datum);
            finish_scores(item, evaluator, datum);
            break;
        case ItemKind::predictions:
            read(number, fallback(), datum);
            break;
        case ItemKind::variable:
            break;
    }
    datum.is_regular = datum.is_regular && (!item.needs_strings || datum.set.has_only_strings()) &&
                       (!item.needs_integers || datum.set.has_only_integers());
}

// Whether a result can hold its values: in full, or else keyed by members.
bool fits_a_result(int index, const Instance& instance) {
    if (static_cast<double>(instance[index].places) <= instance.program->most_cells) return true;
    return std::ranges::all_of(instance.item(index).axes, [&](int axis) {
        return instance.set(axis).has_only_strings() || instance.set(axis).has_only_integers();
    });
}

void declare_variables(const Instance& instance, GroundTemplate& made) {
    const std::vector<Item>& items = instance.program->items;
    made.first_variable.assign(items.size(), 0);
    for (std::size_t number = 0; number < items.size(); ++number) {
        if (items[number].kind != ItemKind::variable) continue;
        made.first_variable[number] = static_cast<int>(made.domains.size.size());
        const std::int64_t options = instance.set(items[number].values).size();
        const std::size_t entries = instance[items[number].index].entries;
        if (!fits_a_result(items[number].index, instance)) too_large();
        if (options == 0 && entries > 0) throw Declined("a variable has no values");
        if (static_cast<double>(options) > instance.program->most_cells ||
            static_cast<double>(made.domains.size.size() + entries) > costs::most_groundings) {
            too_large();
        }
        for (std::size_t k = 0; k < entries; ++k) made.domains.add(static_cast<int>(options));
    }
    made.variables.resize(made.domains.size.size());
    std::iota(made.variables.begin(), made.variables.end(), 0);
}

// Nothing if some row reads an `outside` value that leaves its cells out of step.
std::optional<std::vector<ScoreRow>> direct_rows(const Score& score, Evaluator& evaluator) {
    const Instance& instance = evaluator.instance();
    const std::vector<int>& axes = instance.item(score.table).axes;
    std::vector<ScoreRow> rows;
    evaluator.start_statement();
    const bool is_direct = evaluator.for_each(score.loop, [&] {
        ScoreRow row{{}, static_cast<std::size_t>(evaluator.current_slot(score.table, score.loop))};
        bool is_on_axes = true;
        for (std::size_t k = 0; k < axes.size(); ++k) {
            const Expr& entry = score.axes[k];
            const Set& axis = instance.set(axes[k]);
            row.offset *= axis.size();
            if (const std::int64_t slot = evaluator.slot(entry); slot >= 0) {
                row.scope.push_back(instance.variable(entry.number, slot));
                continue;
            }
            const std::int64_t position = axis.position(evaluator.outside(entry.number));
            if (position >= 0 && row.scope.arity > 0) return false;
            is_on_axes = is_on_axes && position >= 0;
            row.offset += std::max<std::int64_t>(position, 0);
        }
        if (is_on_axes) rows.push_back(row);
        return true;
    });
    return is_direct ? std::optional(std::move(rows)) : std::nullopt;
}

int unary_table(const Program& program, const GroundTemplate& made) {
    if (program.scores.size() != 1 || !made.has_only_unary_scores) return -1;
    const auto is_in_place = [&](const ScoreRow& row, int variable) {
        return row.scope[0] == variable && row.offset == made.domains.first[variable];
    };
    const auto& rows = made.rows[0];
    const bool fits = rows && std::ranges::equal(*rows, made.variables, is_in_place);
    return fits ? program.scores[0].table : -1;
}

// As if no `where` left anything out, and a set that depends on bound names had one member.
double cross_product(const Loop& loop, std::span<const Expr> inside, const Instance& instance) {
    double rows = 1;
    double groundings = 0;
    for (const Binder& binder : loop) {
        if (binder.set.op != Op::named) continue;
        rows *= static_cast<double>(instance.data[binder.set.number]->set.size());
        groundings += rows;
    }
    for (const Expr& expr : inside) {
        if (expr.has_loop) groundings += rows * cross_product(expr.loop, expr.operands, instance);
    }
    return groundings;
}

// Before any statement is run, so that one past a limit is refused at once.
void check_sizes(Evaluator& evaluator) {
    const Instance& instance = evaluator.instance();
    GroundTemplate& shape = *instance.ground_template;
    const auto options = static_cast<double>(shape.domains.first.back());
    const double most =
        std::min(instance.program->most_groundings, costs::dense_groundings(options));
    double left = most;
    const auto spend = [&](const Loop& loop, const Expr& inside) {
        const double all = cross_product(loop, {&inside, 1}, instance);
        left -= all <= left / 2 ? all : evaluator.count_groundings(loop, {&inside, 1}, left);
        if (left < 0) too_large();
    };
    for (int statement = -1; const Rule& rule : instance.program->rules) {
        if (std::exchange(statement, rule.statement) != rule.statement) left = most;
        if (!rule.is_cached || !shape.has_fit) spend(rule.loop, rule.formula);
    }
    for (const Objective& objective : instance.program->objectives) {
        left = most;
        if (!objective.is_cached || !shape.has_fit) spend({}, objective.term);
    }
    shape.has_fit = true;
}

std::size_t bytes_of(const GroundTemplate& made) {
    std::size_t bytes = 1024 + 16 * made.key.size() + 16 * made.variables.size();
    for (const Datum& datum : made.data) {
        bytes += sizeof(Datum) + 4 * datum.entry_at.size();
        bytes += datum.set.is_range() ? 0 : 40 * datum.set.size();
        for (const Lookup& lookup : datum.join.lookups) bytes += lookup.bytes();
    }
    for (const auto& rows : made.rows) bytes += rows ? sizeof(ScoreRow) * rows->size() : 0;
    return bytes;
}

}  // namespace

Loader::Loader(const Program& program) : program_(&program) {
    for (int number = 0; const Item& item : program.items) {
        stages_[static_cast<std::size_t>(item.stage)].push_back(number++);
    }
}

bool Loader::is_mostly_shared() const {
    std::int64_t members = 0;
    for (const Datum& datum : shared_) members += datum.set.size();
    return members > own_members_;
}

void Loader::point_to(Stage stage, const std::vector<Datum>& store, Instance& instance) const {
    for (const int item : items_of(stage)) instance.data[item] = &store[item];
}

void Loader::load_stage(Stage stage, std::vector<Datum>& store, Instance& instance,
                        Evaluator& evaluator, Read read) const {
    store.resize(program_->items.size());
    point_to(stage, store, instance);
    for (const int item : items_of(stage)) {
        store[item].is_loaded = false;
        evaluator.start_statement();
        try {
            load_item(item, evaluator, read, store[item]);
            store[item].is_loaded = true;
        } catch (const OutOfTime&) {
            throw;
        } catch (const Declined&) {
            // Scores and predictions are always read.
            const ItemKind kind = program_->items[item].kind;
            if (stage == Stage::key || kind >= ItemKind::scores) throw;
        }
    }
}

void Loader::find_template(Instance& instance, Evaluator& evaluator, Read read) {
    key_.clear();
    for (const int item : items_of(Stage::key)) {
        const Datum& datum = instance[item];
        if (program_->items[item].kind == ItemKind::input) {
            key_.insert(key_.end(), datum.values.begin(), datum.values.end());
        } else if (program_->items[item].kind == ItemKind::data_set) {
            const Set& set = datum.set;
            key_.push_back(Value::integer(set.is_range() ? -1 - set.size() : set.size()));
            for (std::int64_t k = 0; !set.is_range() && k < set.size(); ++k) key_.push_back(set[k]);
        }
    }
    std::uint64_t hash = 0;
    for (const Value value : key_) hash = mix(hash, static_cast<std::uint64_t>(value.bits));
    const int known = template_index_.find(hash, [&](int k) { return templates_[k]->key == key_; });
    if (known >= 0) {
        instance.ground_template = templates_[known].get();
        point_to(Stage::shape, instance.ground_template->data, instance);
        return;
    }
    auto made = std::make_unique<GroundTemplate>();
    made->key = std::exchange(key_, {});
    for (const int item : items_of(Stage::key)) own_members_ += instance.data[item]->set.size();
    instance.ground_template = made.get();
    load_stage(Stage::shape, made->data, instance, evaluator, read);
    declare_variables(instance, *made);
    for (const Score& score : program_->scores) {
        const auto& rows =
            made->rows.emplace_back(score.is_direct ? direct_rows(score, evaluator) : std::nullopt);
        const auto is_unary = [](const ScoreRow& row) { return row.scope.arity == 1; };
        made->has_only_unary_scores &= rows && std::all_of(rows->begin(), rows->end(), is_unary);
    }
    made->unary_table = unary_table(*program_, *made);
    for (int number = 0; const Label& label : program_->labels) {
        if (instance.set(label.set).position(label.value) < 0)
            made->missing_labels.push_back(number);
        ++number;
    }
    bytes_ += bytes_of(*made);
    templates_.push_back(std::move(made));
    template_index_.insert(hash);
}

void Loader::load(Instance& instance, Evaluator& evaluator, Read read) {
    instance.program = program_;
    instance.is_regular = false;  // until all is loaded
    instance.data.resize(program_->items.size());
    if (shared_.empty()) {
        std::vector<Datum> shared;
        load_stage(Stage::shared, shared, instance, evaluator, read);
        if (shared_.empty()) shared_ = std::move(shared);
    }
    point_to(Stage::shared, shared_, instance);
    load_stage(Stage::key, instance.own, instance, evaluator, read);
    find_template(instance, evaluator, read);
    load_stage(Stage::instance, instance.own, instance, evaluator, read);
    check_sizes(evaluator);
    instance.is_regular = std::all_of(instance.data.begin(), instance.data.end(),
                                      [](const Datum* d) { return d->is_loaded && d->is_regular; });
}

}  // namespace ccm
