"""Work on a Dask cluster. `distributed` is imported only to connect to one."""

from featurelang.model.cluster.connection import Cluster, ClusterLike, connected
from featurelang.model.cluster.files import sharded_corpus
from featurelang.model.cluster.shards import ClusterShards, Place
from featurelang.model.cluster.shipping import SentRecipe

__all__ = ["Cluster", "ClusterLike", "ClusterShards", "Place", "SentRecipe", "connected", "sharded_corpus"]
