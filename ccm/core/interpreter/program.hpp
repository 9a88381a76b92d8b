// A lowered model. `ccm/language/lowering/lowered.py` has the same types, and describes them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/operations.hpp"
#include "constraints/global.hpp"

namespace ccm {

struct Binder;
using Loop = std::vector<Binder>;

struct Expr {
    Op op = Op::literal;
    bool is_constant = true;
    bool may_stop_early = false;
    bool has_loop = false;  // at any depth
    int number = 0;
    Value literal;
    std::vector<Expr> operands;
    Loop loop;
};

struct Limit {
    Expr end;
    std::optional<int> above;
    std::optional<int> below;
};

enum class JoinNeed : std::uint8_t { value, ordered, number, filter };

struct JoinProbe {
    Expr expr;
    JoinNeed need = JoinNeed::value;
    int step = 0;
    Loop loop;
};

enum class JoinSide : std::uint8_t { equal, lower, upper };

struct JoinEnd {
    int key = 0;
    JoinSide side = JoinSide::equal;
    bool is_strict = false;
    Expr value;
};

struct JoinSearch {
    Loop loop;
    std::vector<JoinEnd> ends;
};

struct Join {
    int item = -1;
    std::vector<JoinProbe> probes;
    std::vector<int> extreme_slots;
    std::vector<JoinSearch> searches;
};

struct JoinKey {
    Expr expr;
    bool is_equated = false;
};

struct JoinPlan {
    int slot = 0;
    std::vector<JoinProbe> probes;
    std::vector<JoinProbe> later_probes;
    std::vector<Expr> extremes;
    std::vector<std::vector<JoinKey>> keys;
    bool has_only_limits = false;
};

struct Binder {
    int slot = 0;
    Expr set;
    std::vector<Limit> limits;
    std::vector<Expr> filters;
    std::vector<Expr> conditions;
    std::optional<Join> join;
};

enum class Stage : std::uint8_t { shared, key, shape, instance };

enum class ItemKind : std::uint8_t {
    data_set,
    set,
    index,
    join,
    input,
    variable,
    scores,
    predictions
};

enum class Type : std::uint8_t { boolean, integer, real, string, member };

struct Item {
    ItemKind kind = ItemKind::set;
    Stage stage = Stage::instance;
    Type type = Type::member;
    int index = -1;
    int values = -1;
    std::vector<int> axes;
    Loop loop;
    std::optional<Expr> definition;
    std::optional<Expr> weight;
    std::optional<Value> outside;
    std::optional<JoinPlan> plan;
    bool needs_strings = false;
    bool needs_integers = false;
    bool is_learned = false;
};

struct Rule {
    Loop loop;
    Expr formula;
    std::optional<Expr> penalty;
    int name = -1;
    int statement = 0;
    bool is_cached = false;
    bool is_checkable = false;
    std::optional<Expr> distance;
    bool has_priority = false;
};

struct Objective {
    Expr term;
    bool is_cached = false;
};

struct Score {
    int table = 0;
    Loop loop;
    std::vector<Expr> axes;
    std::optional<Expr> weight;
    bool is_direct = false;
    bool is_cached = false;
};

struct Member {
    Loop loop;
    Expr expr;
    std::vector<Expr> entries;
};

struct Meso {
    int predictions = 0;
    Loop loop;
    std::vector<Member> members;
    std::optional<std::int64_t> domains;
    std::optional<std::int64_t> constraints;
    bool has_parts = false;
    std::optional<std::vector<std::int64_t>> lengths;
    bool ties = false;
    int keep = -1;
    int ignore = -1;
    std::optional<Expr> weight;
};

struct Transitivity {
    std::string orders;
    bool needs_cliques = false;
    bool takes_strings = false;
};

struct GlobalStatement {
    const GlobalKind* kind = nullptr;
    int variable = 0;
    std::shared_ptr<const Automaton> automaton;
    int letter = 0;
    std::optional<Transitivity> reading;
};

struct Label {
    int set = 0;
    Value value;
};

struct Program {
    std::vector<Item> items;
    std::vector<Rule> rules;
    std::vector<Objective> objectives;
    std::vector<Score> scores;
    std::vector<Meso> mesos;
    std::vector<GlobalStatement> globals;
    std::vector<Label> labels;
    int slots = 0;
    int names = 0;
    bool minimize = false;
    double most_cells = 0;
    double most_groundings = 0;
};

}  // namespace ccm
