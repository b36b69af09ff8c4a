"""Running a graph on a distributed client."""

from typing import Any

from dask.highlevelgraph import HighLevelGraph
from distributed import Client, as_completed

from dnest.errors import WorkerError
from dnest.graph.keys import Graph, Key
from dnest.runtime.progress import Progress


def run_on_client(graph: Graph, keys: list[Key], client: Client, progress: Progress) -> Any:
    # A plain dict would be hashed whole.
    layers = HighLevelGraph.from_collections(keys[0][0], graph, dependencies=())
    wanted = list(dict.fromkeys([*keys, *progress.fits]))
    try:
        futures = dict(zip(wanted, client.get(layers, wanted, sync=False), strict=True))
    except TypeError as error:
        if "serialize" not in str(error):
            raise
        raise WorkerError(
            f"The estimator, scorer or data cannot be sent to the cluster ({error.__cause__!r}). "
            'Make it picklable, or use scheduler="threads".'
        ) from error
    try:
        for future in as_completed(futures.values(), loop=client.loop):
            if future.status != "finished":
                future.result()
            progress.finished(future.key)
        return client.gather([futures[key] for key in keys])
    finally:
        for future in futures.values():
            future.release()
