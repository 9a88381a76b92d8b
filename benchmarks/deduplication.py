"""What each way of using the same pair scores does to accuracy, as a Markdown table.

    python benchmarks/deduplication.py FOLDER

harness.py describes FOLDER. This reads the workload `dedupe`, whose `person` is the gold. A pair of
records is predicted if they share a cluster, or under thresholding if their own log-odds are over
0. Recall counts all true pairs, those that are no candidates included. Nothing is tuned.

The records are historical figures from Wikidata with added errors, from the Ministry of Justice's
`splink_datasets`. The scores are from a logistic regression on other people's records. In the
closed world of workloads/dedupe.ccm, records share a cluster only if they are a candidate pair.
"""

import argparse
from pathlib import Path

import numpy as np
from harness import Workload, present, print_header, print_row
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.metrics.cluster import pair_confusion_matrix

import ccm


def print_scores(name, right, predicted, gold, clusters=None):
    shares = right / predicted, right / gold, 2 * right / (predicted + gold)
    sizes = None if clusters is None else np.bincount(clusters)
    counts = ["–", "–"] if sizes is None else [f"{len(sizes):,}", f"{sizes.max():,}"]
    print_row(name, *(f"{100 * share:.1f}" for share in shares), *counts)


def main():
    formatter = argparse.RawDescriptionHelpFormatter
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    cli.add_argument("folder", type=Path)
    if not present(folder := cli.parse_args().folder, ["dedupe"]):
        return
    workload = Workload.load(folder, "dedupe")
    [data] = workload.instances
    person, pairs, odds = np.array(data["person"]), np.array(data["Pairs"]), data["log_odds"]
    sizes = np.unique(person, return_counts=True)[1]
    gold = (sizes * (sizes - 1) // 2).sum()

    def score_pairs(name, chosen):
        print_scores(name, (person[chosen[:, 0]] == person[chosen[:, 1]]).sum(), len(chosen), gold)

    def score_clusters(name, clusters):
        wrong, right = pair_confusion_matrix(person, clusters)[:, 1] // 2
        print_scores(name, right, right + wrong, gold, clusters)

    def components(chosen):
        graph = coo_array((np.ones(len(chosen)), chosen.T), (len(person),) * 2)
        return connected_components(graph, directed=False)[1]

    def solved(model):
        result = model.solve(data)
        if result.status != "optimal":
            raise SystemExit(f"the status is {result.status}")
        return result.clusters("link")

    print_header("Method", "Precision", "Recall", "F1", "Clusters", "Largest")
    score_clusters("All records in one cluster", np.zeros(len(person), int))
    score_pairs("Every candidate pair", pairs)
    score_pairs("Thresholding, which gives no clusters", pairs[odds > 0])
    score_clusters("Connected components of those pairs", components(pairs[odds > 0]))
    score_clusters("`clusters`: this model", solved(ccm.load("deduplication")))
    score_clusters("Closed world", solved(workload.bound_model()))
    score_clusters("Gold on the candidates", components(pairs[np.equal(*person[pairs.T])]))


if __name__ == "__main__":
    main()
