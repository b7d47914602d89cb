"""Work on a Dask cluster. `distributed` is imported only to connect to one."""

from featurelang.cluster.connection import Cluster, ClusterLike, connected
from featurelang.cluster.files import sharded_corpus
from featurelang.cluster.futures import ClusterShards, Place, in_turn
from featurelang.cluster.shipping import SentRecipe

__all__: list[str] = []  # All of it is internal.
