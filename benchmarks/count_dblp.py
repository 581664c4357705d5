"""Oyama and Tanaka's experiment: predict the number of full names for an abbreviated author name in DBLP.

python -m benchmarks.count_dblp [--samples N]
"""

import argparse
import re
from collections import Counter, defaultdict

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks import count_baselines as baselines
from benchmarks.streams import read_stream
from benchmarks.tables import print_table
from stream_trtd.count.estimator import CountRegressor
from stream_trtd.count.scoring import compute_error_metrics

SAMPLE_SIZE = 2000
FOLDS = KFold(10, shuffle=True, random_state=0)
MODEL_VARIANTS = {
    f"{kernel}, {stages} stage{'s' * (stages - 1)}": (kernel, stages)
    for kernel in ("linear", "quadratic")
    for stages in (1, 2)
}


def abbreviate_name(name):
    """Return (initial, last name), ignoring DBLP's disambiguation numbers, or None for a one-word name."""
    words = [word for word in name.split() if not word.isdigit()]
    return (words[0][0], words[-1]) if len(words) > 1 else None


def extract_title_words(paper):
    return re.findall(r"\w+", paper["title"].lower())


class Bibliography:
    def __init__(self, papers):
        self.papers = papers
        self.rows, self.full_names = defaultdict(list), defaultdict(set)
        for row, paper in enumerate(papers):
            for author in paper["authors"]:
                if name := abbreviate_name(author):
                    self.rows[name].append(row)
                    self.full_names[name].add(author)
        self.last_names = Counter(last for _, last in self.rows)
        self.initials = Counter(initial for initial, _ in self.rows)
        self.ambiguous_names = sorted(name for name, rows in self.rows.items() if len(set(rows)) > 1)
        vectorizer = TfidfVectorizer(analyzer=self._extract_attributes, binary=True)
        self.vectors = vectorizer.fit_transform(papers)

    @staticmethod
    def _extract_attributes(paper):
        # Author names are abbreviated, because full names would leak the target.
        authors = [f"by {abbreviate_name(author)}" for author in paper["authors"]]
        return [*authors, *extract_title_words(paper), f"in {paper['venue']}"]

    def compute_features(self, name):
        """Return Oyama and Tanaka's eight features of the abbreviated `name`, in their order."""
        papers = [self.papers[row] for row in set(self.rows[name])]
        years = np.array([paper["year"] for paper in papers])
        return [
            len(papers),
            len({abbreviate_name(author) for paper in papers for author in paper["authors"]} - {name}),
            len({word for paper in papers for word in extract_title_words(paper)}),
            len({paper["venue"] for paper in papers}),
            np.ptp(years),
            years.std(),
            self.last_names[name[1]],
            100 * self.initials[name[0]] / len(self.rows),
        ]


def predict_with_baselines(bibliography, names, counts, rng):
    predictions, heights = defaultdict(list), []
    for name in names:
        vectors = bibliography.vectors[bibliography.rows[name]]
        gram = (vectors @ vectors.T).toarray()
        scatter = baselines.compute_scatters(gram)
        predictions["Caliński-Harabasz"].append(baselines.select_k_by_calinski_harabasz(scatter))
        predictions["Hartigan"].append(baselines.select_k_by_hartigan(scatter))
        predictions["x-means"].append(baselines.select_k_by_x_means(gram, len(set(vectors.indices)), rng))
        heights.append(baselines.compute_merge_heights(gram, "single"))
    thresholds = np.array(list(map(baselines.compute_true_threshold, heights, counts)))
    by_threshold = np.zeros(len(names))
    for train, test in FOLDS.split(names):
        average = thresholds[train].mean()
        by_threshold[test] = [baselines.count_at_threshold(heights[index], average) for index in test]
    return {**predictions, "average threshold": by_threshold, "always 1": np.ones(len(names))}


def evaluate_sample(bibliography, seed):
    """Return the prediction errors of each method on the sample of names drawn with `seed`."""
    rng = np.random.default_rng(seed)
    names = [
        bibliography.ambiguous_names[index]
        for index in rng.choice(len(bibliography.ambiguous_names), SAMPLE_SIZE, replace=False)
    ]
    counts = np.array([len(bibliography.full_names[name]) for name in names])
    features = np.array([bibliography.compute_features(name) for name in names])
    predictions = predict_with_baselines(bibliography, names, counts, rng)
    for title, variant in MODEL_VARIANTS.items():
        predictions[title] = cross_val_predict(CountRegressor(*variant), features, counts, cv=FOLDS)
        # Root transforms compress the heavy tail. They and epsilon were tuned on seeds 100 to 109.
        root_regressor = TransformedTargetRegressor(
            CountRegressor(*variant, epsilon=0.3), func=np.sqrt, inverse_func=np.square
        )
        predictions[f"{title}, on roots"] = cross_val_predict(
            root_regressor, np.cbrt(features), counts, cv=FOLDS
        )
    return {
        method: compute_error_metrics(np.array(predicted), counts)
        for method, predicted in predictions.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--samples", type=int, default=20, help=f"samples of {SAMPLE_SIZE} names to average over"
    )
    samples = parser.parse_args().samples
    bibliography = Bibliography(read_stream("dblp"))
    results = [evaluate_sample(bibliography, seed) for seed in range(samples)]
    rmse = {method: np.array([result[method].rmse for result in results]) for method in results[0]}
    best_baseline = min(
        sample_rmses.mean()
        for method, sample_rmses in rmse.items()
        if not method.startswith(tuple(MODEL_VARIANTS))
    )
    rows = [
        [
            method,
            f"{sample_rmses.mean():.2f}",
            f"{sample_rmses.min():.2f} to {sample_rmses.max():.2f}",
            f"{sample_rmses.mean() / best_baseline:.2f}",
            f"{np.mean([result[method].mae for result in results]):.2f}",
        ]
        for method, sample_rmses in sorted(rmse.items(), key=lambda item: item[1].mean())
    ]
    print_table(["method", "RMSE", "over the samples", "against the best baseline", "MAE"], rows)


if __name__ == "__main__":
    main()
