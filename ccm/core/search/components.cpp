#include "search/components.hpp"

namespace ccm {

void Components::reset(const FactorGraph& graph, bool must_take_all) {
    must_take_all_ = must_take_all;
    graph_ = &graph;
    const std::size_t variables = graph.domains->size.size();
    if (parent_.size() < variables) {
        for (std::vector<int>* each : {&parent_, &number_, &place_}) each->resize(variables);
        is_read_.resize(variables);
    }
    for (const int variable : graph.variables) {
        parent_[variable] = variable;
        is_read_[variable] = 0;
    }
    touched_.clear();
    tables_.clear();
    factors_.clear();
    probes_.clear();
    linear_.clear();
}

int Components::find(int variable) {
    while (parent_[variable] != variable) {
        variable = parent_[variable] = parent_[parent_[variable]];
    }
    return variable;
}

void Components::join(std::span<const int> variables) {
    if (variables.empty()) return;
    const int root = find(variables[0]);
    for (const int variable : variables) {
        parent_[find(variable)] = root;
        is_read_[variable] = 1;
    }
    touched_.push_back(root);
}

void Components::add(const Table& table) {
    join({table.scope.begin(), table.scope.end()});
    tables_.push_back(&table);
}

void Components::add(const Factor& factor) {
    join(factor.variables);
    if (!factor.variables.empty()) factors_.push_back(&factor);
}

void Components::add(const Probe& probe) {
    join({probe.scope.begin(), probe.scope.end()});
    probes_.push_back(probe);
}

void Components::add_all_factors() {
    for (const Factors* part : graph_->parts) {
        for (const Table& table : part->tables) add(table);
        for (const auto& factor : part->wide) add(*factor);
    }
}

Component& Components::start(std::size_t number) {
    if (number == components_.size()) components_.emplace_back();
    components_[number].start(*graph_, place_, linear_);
    components_[number].must_take_all = must_take_all_;
    return components_[number];
}

std::span<const Component> Components::changed() {
    for (const int variable : graph_->variables) number_[variable] = -1;
    std::size_t count = 0;
    for (const int variable : touched_) {
        if (int& number = number_[find(variable)]; number < 0) {
            number = static_cast<int>(count);
            start(count++);
        }
    }
    touched_.clear();
    for (const int variable : graph_->variables) {
        const int number = number_[variable] = number_[find(variable)];
        if (number < 0) continue;
        place_[variable] = static_cast<int>(components_[number].variables.size());
        components_[number].variables.push_back(variable);
    }
    for (const Table* table : tables_) {
        if (const int k = number_[table->scope[0]]; k >= 0) components_[k].tables.push_back(table);
    }
    for (const Factor* factor : factors_) {
        const int k = number_[factor->variables[0]];
        if (k >= 0) components_[k].factors.push_back(factor);
    }
    for (const Probe& probe : probes_) {
        if (const int k = number_[probe.scope[0]]; k >= 0) components_[k].probes.push_back(probe);
    }
    return std::span(components_).first(count);
}

const Component& Components::whole() {
    Component& component = start(0);
    for (const int variable : graph_->variables) {
        if (graph_->domains->size[variable] == 1) continue;
        place_[variable] = static_cast<int>(component.variables.size());
        component.variables.push_back(variable);
    }
    component.tables = tables_;
    component.factors = factors_;
    return component;
}

}  // namespace ccm
