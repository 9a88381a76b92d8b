"""Plot CSI and its bounds against base accuracy, for letter-to-phoneme classifiers good and bad.

python benchmarks/csi_analysis.py docs/figures/csi-bounds.svg
"""

import argparse

from csi_sequences import pronunciations, scored, show_analysis, variant

from ccm.learn.evaluation.plots import plot

TRAIN, TEST = 5000, 500
LEARNERS = [
    'knn(k = 11, weighting = "information_gain", voting = "inverse_linear")',
    'knn(k = 1, metric = "overlap")',
    'knn(k = 11, metric = "overlap", voting = "majority")',
    'knn(k = 50, voting = "majority")',
    'knn(k = 1, metric = "overlap", weighting = "none")',
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("figure", help="an SVG, PNG or PDF file to write")
    figure, (words, _, _), reports = parser.parse_args().figure, pronunciations(None), []
    for learner in LEARNERS:
        trained = variant("letter_to_phoneme", learner=learner).fit(words[:TRAIN])
        reports.append(scored(trained, words[-TEST:]))
        show_analysis(f"{learner}\n", reports[-1])
    plot(reports, figure)
