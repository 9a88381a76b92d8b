// Spans that may nest but not cross. A span is worth its own gain plus the best row of spans inside
// it, and one pass from each start finds those rows. It is CKY over only the spans that gain.
#pragma once

#include <cstdint>
#include <vector>

#include "base/lists.hpp"
#include "decoders/decoder.hpp"
#include "decoders/gain.hpp"
#include "decoders/masses.hpp"
#include "graph/noncrossing.hpp"

namespace ccm {

class NestedSpans final : public Decoder {
  public:
    [[nodiscard]] const char* name() const override { return "nested"; }
    [[nodiscard]] bool is_structured() const override { return true; }

    std::optional<double> best(std::span<int> choice, Watch& watch, double limit) override;
    double marginals(std::span<double> options, Watch& watch) override;

  private:
    // The spans with the same ends, which are numbered here without gaps.
    struct Place {
        int start;
        int end;
        int number;
        bool is_exclusive = false;  // at most one of them may be there
    };

    struct Contender {
        Place place;
        Gain gain;
        Gain worth;
    };

    // The best row of spans up to a position.
    struct Prefix {
        Gain worth;
        int last;   // the contender that ends here, or -1
        int whole;  // the one that covers all of it, or -1
    };

    // For marginals: the weights of all sets of spans from one start up to a position, with and
    // without those that cover all of that.
    struct Inside {
        Mass all;
        Mass within;
    };

    bool prepare(Query query, Watch& watch) override;
    bool add_places(const Noncrossing& factor);
    bool take_row(LinearRows& linear, const LinearRows::Row& row);
    Gain choose(const Place& place, bool is_there, std::span<int> choice) const;
    void fill(int start, int end, Watch& watch);
    std::optional<Mass> weigh();
    void sum_from(int start, int end, Watch& watch);
    void spread_from(int start, int end, std::vector<double>& chances);
    void spread_over(const Place& place, double chance, std::span<double> options) const;
    [[nodiscard]] std::span<const Place> ending_at(int position) const;

    Lists<const Noncrossing::Span*> spans_;  // of each place
    std::vector<Place> places_;
    std::vector<int> place_of_;  // each variable of the component, or -1
    int positions_ = 0;
    std::vector<Contender> contenders_;  // by end, and then the shortest first
    std::vector<Prefix> prefixes_;
    std::vector<Inside> insides_;  // by position
    // By the number of a place: the odds that it has a span, and that times all within it.
    std::vector<Mass> odds_;
    std::vector<Mass> worths_;
};

}  // namespace ccm
