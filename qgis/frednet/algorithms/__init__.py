"""One file for each of the toolbox's algorithms."""

from .areas import Areas
from .batch import Batch
from .evaluate import Evaluate
from .labels import Labels
from .live import Live
from .map import Map
from .polygons import Polygons
from .sample import Sample
from .train import Train

ALGORITHMS = [Map, Live, Batch, Polygons, Labels, Train, Evaluate, Sample, Areas]
