// The cost model: every threshold that decides an instance's route through the core.
//
// Costs are estimated nanoseconds. They are counted, never read off a clock, so an instance takes
// the same route on every run and on every machine.
#pragma once

#include <cstddef>

namespace ccm::costs {

// What single steps cost.
constexpr double grounding = 30;  // one binding of a quantifier
constexpr double table_lookup = 4;
constexpr double formula_node = 15;
constexpr double cell = 1;    // of a table, in a loop over all of them
constexpr double entry = 20;  // of a linear row, when it is read or built
constexpr double log_addition = 20;
constexpr double bucket = 60;
constexpr double prefix = 120;  // one state of the search over counts
constexpr double edge = 20;     // of a graph that is contracted or split
constexpr double search_node = 300;
constexpr double linear_solve = 1e6;  // the least that a call of HiGHS takes
constexpr double usual_sweeps = 10;   // of message passing
constexpr double network = 3000;      // making one, beside its tables

// One pass of messages through a table.
constexpr double network_table(double cells) {
    return 30 + 2 * cells;
}

// What the search for rules that others imply may cost, beside a share for each rule.
constexpr double implied_rules = 1e7;

// Elimination looks for a better order only if the plain ones cost more than this.
constexpr double worth_ordering = 2e5;
// For marginals that cost more than this, it tries so many orders, for at most so long.
constexpr double worth_reordering = 5e6;
constexpr int orders = 100;
constexpr double most_ordering = 1e8;

// How long the decoders may try before the LP takes over. It is about what the LP would cost: a
// fixed overhead, a share for each option, factor and cell of a rule over two variables, and much
// more for each cell of a score over several variables, which becomes a column.
constexpr double score_cell = 2000;
constexpr double allowance(double options, double factors, double pair_cells, double score_cells) {
    return 2e6 + 20 * options + 200 * factors + 50 * pair_cells + score_cell * score_cells;
}

// The core lists every option, but the LP gives a number that no score reads one column.
constexpr double most_options(double variables, double scores) {
    return 2e4 + 256 * variables + 4 * scores;
}

// A rule with far more groundings than there are options is quicker on arrays, with the LP.
constexpr double dense_groundings(double options) {
    return 1e6 + 50 * options;
}

// A join tries so many members rather than look them up.
constexpr int scanned_members = 4;

// An array stores only the entries that its `where` keeps, once it has more combinations than this.
constexpr double dense_slots(double entries) {
    return 4096 + 8 * entries;
}

// A part of a clustering that will not shrink is branched on for so long, and then goes to HiGHS.
constexpr double branching_on_clusters = 1e9;

// A decoder that has a candidate stops after this share of a time limit, to have time to report it.
constexpr double share_of_time_limit = 0.9;

// Under a time limit, the decoders leave the rest of it for the LP.
constexpr double share_before_the_lp = 0.5;

// Under a time limit, local search interrupts a decoder after the first share, for the second, or
// for up to the third while it has no answer. It leaves a little of the limit for the result.
constexpr double share_before_an_interruption = 0.2;
constexpr double share_of_an_interruption = 0.1;
constexpr double share_for_a_first_answer = 0.5;
constexpr double share_for_searching = 0.97;

// Grounding is interrupted after this share, to run the rules on an obvious candidate.
constexpr double share_before_a_stopgap = 0.3;

// About what the array evaluator and the LP take, for so many options and terms of rows. An
// instance goes there only if it has several times as long, and after a brief local search.
constexpr double past_the_core(double options, double terms) {
    return 2e6 + 2000 * options + 2000 * terms;
}
constexpr double worth_leaving_the_core = 5;
constexpr double brief_search = 0.1;

// What the solver may spend on one neighbourhood.
constexpr double least_neighbourhood = 1e5;
constexpr double most_neighbourhood = 2e7;

// What a decoder that takes a whole component may cost even so, since branch and cut costs more.
constexpr double overdraft(double score_cells) {
    return 1e7 + 3e4 * score_cells;
}

// Decoders that fit a component take turns, for a time that starts here and grows by this factor.
constexpr double first_turn = 2e4;
constexpr double turn_growth = 4;

// The others have turns of up to this share of a dear decoder's cost, before its own.
constexpr double head_start = 0.02;

// With so many variables, so few wide factors are all taken up together with a global constraint.
constexpr std::size_t many_variables = 256;
constexpr std::size_t few_wide_factors = 3;

// One pass of presolve, which makes at most a few. It comes in once a turn costs as much as those,
// and its result is used if it drops this share of the options.
constexpr double presolve(double cells, double others) {
    return 1e4 + 4 * cells + 10 * others;
}
constexpr double presolve_passes = 4;
constexpr double worth_narrowing = 0.2;

// Booleans of which exactly one is true become one variable, if there are at most so many.
constexpr std::size_t most_indicators = 128;

// A structured decoder serves as the search's bound if it leaves out at most so many factors.
constexpr std::size_t most_left_out = 24;

// Where it takes a whole graph but has to search, as for a knapsack, it gets this long.
constexpr double structured_search(double cost) {
    return 5e7 + 50 * cost;
}

// Below so many variables or tables, a general decoder is done before a structure would be found,
// unless what is found can be kept for other instances.
constexpr std::size_t few_variables = 8;
constexpr std::size_t few_tables = 64;

// Merging exclusions may take this much for each of them, and looks for spans among so many or
// more.
constexpr double merging = 1000;
constexpr std::size_t few_crossings = 12;

// Once one in so many rules is a soft one that the first answer breaks, they are as good as scores.
constexpr std::size_t rules_for_a_broken_one = 8;

// Along a chain of implications each round finds only the next link. After so many rounds, all
// tables are taken at once, if there are at most so many for each variable.
constexpr int lazy_rounds = 6;
constexpr std::size_t tables_for_a_variable = 15;

// An operation on a few variables becomes a table up to this many cells, and otherwise a formula.
constexpr double table_cells(int variables) {
    if (variables <= 1) return 1e300;
    return variables == 2 ? 1e6 : 1024;
}

// A table past this size pays only if many groundings share it. So a grounding may use only so
// many cells of such tables, each counted once, and the rest are formulas.
constexpr double large_table = 16384;
constexpr double large_table_cells = 3e6;

// Elimination tabulates a factor of up to so many cells. Past that, a count is a search, or an
// automaton of at most so many states.
constexpr double formula_cells = 65536;
constexpr double global_cells = 1024;
constexpr double count_cells = 256;
constexpr double count_states = 64;

// Counting compiles a circuit only where the other decoders cost this much. The circuit serves
// many instances, so it may cost as much as they do for one, unless that is long.
constexpr double worth_compiling = 1e6;
constexpr double most_compiling = 3e9;
constexpr double compiling(double rival_cost) {
    return rival_cost < 1e7 ? rival_cost : 1e7 + rival_cost / 10;
}
constexpr std::size_t most_counted_variables = 2000;
constexpr double most_circuit_edges = 2e7;

// The expectation of a term over many variables takes one sum for each of at most so many values.
constexpr double most_conditions = 1e4;

// Bounds on memory and time, past which the array evaluator or the LP does better.
constexpr double most_groundings = 1e7;
constexpr double most_cells = 1e9;  // whatever the limits allow, so that an `int` can number them
constexpr double most_ground_bytes = 2e8;
constexpr double most_cases = 5e5;  // of the arguments of a function that is tabulated
constexpr double most_message_cells = 3e7;
constexpr double most_network_cells = 6e7;
constexpr int deepest_branch = 400;  // each takes about a kilobyte of stack
constexpr double most_elimination = 5e9;
constexpr double most_sampled_elimination = 1e8;  // it is run again for each batch of draws
constexpr double most_search_bytes = 2e8;
constexpr std::size_t widest_separator = 24;
constexpr std::size_t most_tree_nodes = 2000;

// After this much work, the decoders give their memory back.
constexpr double heavy_work = 1e8;
// Rules that take this little to run are ground after so many runs, since a look-up is quicker.
constexpr double small_rules = 1e5;
constexpr int checks_before_grounding = 8;

// k-best lists a relaxation's answers, and gives up if fewer than one in so many is allowed.
constexpr std::size_t listed_for_a_rank = 1000;

// A model's symbols, tables and ground templates are dropped once they take this much memory,
// beyond what its bound data needs.
constexpr std::size_t cache_bytes = std::size_t{128} << 20U;

// A batch hands its results over after this much work, so that they keep coming.
// Each number of an instance counts as some work, which bounds the memory of a batch too.
constexpr double batch = 2e8;
constexpr double stored_cell = 50;

}  // namespace ccm::costs
