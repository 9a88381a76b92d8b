// Union-find in which each member has a sign, known relative to the others of its set.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace ccm {

class SignedSets {
  public:
    struct Root {
        int member;
        int sign;  // of the member that was asked for, if the root's is 1
    };

    void reset(std::size_t members) {
        parents_.resize(members);
        for (int member = 0; Root& parent : parents_) parent = {member++, 1};
    }

    Root find(int member) {
        int sign = 1;
        while (parents_[member].member != member) {
            Root& parent = parents_[member];
            const Root above = parents_[parent.member];
            parent = {above.member, parent.sign * above.sign};
            sign *= parent.sign;
            member = parent.member;
        }
        return {member, sign};
    }

    // Makes the product of their signs `product`. Gives false if it is the opposite already.
    bool join(int a, int b, int product = 1) {
        Root first = find(a);
        Root second = find(b);
        if (first.member == second.member) return first.sign * second.sign == product;
        if (first.member > second.member) std::swap(first, second);
        parents_[second.member] = {first.member, first.sign * second.sign * product};
        return true;
    }

  private:
    std::vector<Root> parents_;
};

}  // namespace ccm
