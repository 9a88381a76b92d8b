#include "base/costs.hpp"
#include "decoders/chain.hpp"
#include "decoders/clustering.hpp"
#include "decoders/counting.hpp"
#include "decoders/decoder.hpp"
#include "decoders/eisner.hpp"
#include "decoders/elimination.hpp"
#include "decoders/flow.hpp"
#include "decoders/forest.hpp"
#include "decoders/independent.hpp"
#include "decoders/intervals.hpp"
#include "decoders/knapsack.hpp"
#include "decoders/matchings.hpp"
#include "decoders/message_passing.hpp"
#include "decoders/min_cut.hpp"
#include "decoders/nested_spans.hpp"
#include "decoders/partitioning.hpp"
#include "decoders/spanning_tree.hpp"
#include "decoders/totals.hpp"

namespace ccm {

std::vector<std::unique_ptr<Decoder>> make_decoders() {
    std::vector<std::unique_ptr<Decoder>> decoders;
    // Of the structured decoders that take everything, the first is used.
    decoders.push_back(std::make_unique<Chain>());
    decoders.push_back(std::make_unique<Forest>());
    decoders.push_back(std::make_unique<MinCut>());
    decoders.push_back(std::make_unique<NestedSpans>());
    decoders.push_back(std::make_unique<Knapsack>());
    decoders.push_back(std::make_unique<Flow>());
    decoders.push_back(std::make_unique<Intervals>());
    decoders.push_back(std::make_unique<Clustering>());
    decoders.push_back(std::make_unique<Partitioning>());
    decoders.push_back(std::make_unique<Independent>());
    decoders.push_back(std::make_unique<Totals>());
    decoders.push_back(std::make_unique<Elimination>());
    decoders.push_back(std::make_unique<MessagePassing>());
    decoders.push_back(std::make_unique<SpanningTree>());
    decoders.push_back(std::make_unique<Eisner>());
    decoders.push_back(std::make_unique<Matchings>());
    // The last resorts for exact marginals, by how long it takes to find out whether they fit.
    decoders.push_back(std::make_unique<Counting>(0));
    decoders.push_back(std::make_unique<Elimination>(costs::orders));
    decoders.push_back(std::make_unique<Counting>(costs::most_compiling));
    return decoders;
}

}  // namespace ccm
