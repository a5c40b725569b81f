"""Training on a Dask cluster that is already running."""

from collections.abc import Sequence
from typing import Any

from deciban.distributed.counting import Partitions
from deciban.runtime.errors import DecibanError, require

_CONNECT_SECONDS = 10


def fit_on_cluster(
    estimator: Any, shards: Sequence[Any], target: str, weight: str | None, address: str
) -> None:
    """Each shard is a stream of tables that a worker reads for itself, so the files must be in its reach."""
    distributed, dask = require("distributed", "dask"), require("dask", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise DecibanError(
            f"no Dask scheduler answers at {address}; start one with: dask scheduler"
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError as error:
            raise DecibanError(
                f"the cluster has no workers; start one with: dask worker {address}"
            ) from error
        estimator.fit(Partitions([dask.delayed(shard, traverse=False) for shard in shards]), target, weight)
