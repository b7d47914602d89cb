"""Groups documents by the words they share, without looking at their topics."""

import csv
from pathlib import Path

from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_distances

from featurelang.sklearn import Vectorizer

HERE = Path(__file__).parent

with (HERE / "documents.csv").open(encoding="utf-8") as file:
    rows = list(csv.DictReader(file))
texts = [row["text"] for row in rows]

vectorizer = Vectorizer(HERE / "words.fl")
vectors = vectorizer.fit_transform(texts)
distances = cosine_distances(vectors)
clusters = AgglomerativeClustering(3, metric="precomputed", linkage="average").fit_predict(distances)

names = vectorizer.get_feature_names_out()
for cluster in range(3):
    members = vectors[clusters == cluster]
    print(f"Cluster {cluster + 1}, {members.shape[0]} documents:")
    for column in members.sum(axis=0).A1.argsort()[::-1][:3]:
        print(f"  {names[column]}")
print(f"Nearest to: {texts[0]}\n        is: {texts[distances[0, 1:].argmin() + 1]}")
print(
    f"Adjusted Rand index against the topics: {adjusted_rand_score([r['topic'] for r in rows], clusters):.2f}"
)
