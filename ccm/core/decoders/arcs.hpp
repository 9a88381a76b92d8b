// What the tree decoders share: a `tree` as a matrix of arc scores.
#pragma once

#include <cstddef>
#include <vector>

#include "constraints/tree.hpp"
#include "decoders/decoder.hpp"

namespace ccm {

// A square matrix.
template <class Entry>
class Square {
  public:
    void assign(int size, Entry entry) {
        size_ = size;
        entries_.assign(static_cast<std::size_t>(size) * size, entry);
    }

    [[nodiscard]] int size() const { return size_; }
    Entry* operator[](int row) { return &entries_[static_cast<std::size_t>(row) * size_]; }
    const Entry* operator[](int row) const {
        return &entries_[static_cast<std::size_t>(row) * size_];
    }

  private:
    int size_ = 0;
    std::vector<Entry> entries_;
};

// Words are numbered from 1, and 0 stands for every root. Besides the tree it takes a count that
// asks for a single root, and tables between a word's head and a variable that hangs on that word
// alone, as an arc's label does.
class ArcDecoder : public Decoder {
  public:
    std::optional<double> best(std::span<int> choice, Watch& watch, double limit) final;
    double marginals(std::span<double> options, Watch& watch) final;

  protected:
    // Finds the tree, and plans to leave out all else that is not named above.
    bool find_tree(Query query);

    // Each word's head under `arcs_[word][head]`. Gives false if there is no tree.
    virtual bool find_heads(std::vector<int>& heads, Watch& watch) = 0;

    // Gives log Z, and turns each arc's score into its probability.
    virtual double sum_trees(Square<double>& arcs, Watch& watch) = 0;

    const Tree* tree_ = nullptr;
    bool has_single_root_ = false;
    Square<double> arcs_;

  private:
    struct Leaf {
        int variable;
        int node;
        std::vector<const Table*> tables;
        std::vector<const Probe*> probes;
    };

    [[nodiscard]] bool asks_for_single_root(const Factor& factor) const;
    Leaf* leaf_on(const Scope& scope);
    [[nodiscard]] std::size_t cell(const Scope& scope, const Leaf& leaf, int head_option,
                                   int option) const;
    std::span<const double> scores_of(const Leaf& leaf, int head_option);
    std::span<double> scores_of(int node, Callback<double(std::span<const double>)> reduce);
    void spread(const Leaf& leaf, int head_option, double chance, std::span<double> options);

    std::vector<Leaf> leaves_;
    // By place in the component: the node that a variable is, and the leaf; or -1.
    std::vector<int> node_of_;
    std::vector<int> leaf_of_;
    Square<int> option_of_;
    std::vector<double> scores_;
    std::vector<double> leaf_scores_;
    std::vector<int> heads_;
};

}  // namespace ccm
