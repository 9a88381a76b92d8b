// Which decoders fit a component, and in what order to try them.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "decoders/decoder.hpp"

namespace ccm {

class Selection {
  public:
    // The first decoder that needs no search at all, or null. Those before it are ranked.
    Decoder* fit(const Component& component, Watch& watch);

    // Ranks the decoders that look for no special structure; for other queries, all of them.
    std::span<Decoder* const> fitting(const Component& component, Query query, Watch& watch);

    // The decoder that takes it all and cannot fail; or else the nearest to that, or null.
    Decoder* direct(const Component& component, Watch& watch);

    // Of the last component: those that leave out least first, and then the cheapest.
    [[nodiscard]] std::span<Decoder* const> ranked() const { return ranked_; }

  private:
    enum class Family : std::uint8_t { structured, general, any };

    Decoder* fit_among(Family family, const Component& component, Query query, Watch& watch);
    void rank(Decoder& decoder);

    std::vector<std::unique_ptr<Decoder>> decoders_ = make_decoders();
    std::vector<Decoder*> ranked_;
};

}  // namespace ccm
