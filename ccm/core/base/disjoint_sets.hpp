// Union-find over the items 0, 1, ...
#pragma once

#include <numeric>
#include <vector>

namespace ccm {

class DisjointSets {
  public:
    explicit DisjointSets(int items) : parent_(items) {
        std::iota(parent_.begin(), parent_.end(), 0);
    }

    int find(int item) {
        while (parent_[item] != item) item = parent_[item] = parent_[parent_[item]];
        return item;
    }

    void join(int a, int b) {
        const int root = find(a);
        parent_[find(b)] = root;
    }

    // What `find` gives for each item.
    std::vector<int> roots() {
        for (int item = 0; item < std::ssize(parent_); ++item) parent_[item] = find(item);
        return parent_;
    }

  private:
    std::vector<int> parent_;
};

}  // namespace ccm
