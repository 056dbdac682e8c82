"""One function per step. DAG tasks and commands both call these."""

from uplift_core.pipeline.assignment import assign, latest_batch
from uplift_core.pipeline.training import TrainingSummary, train
from uplift_core.store.batches import ArmTotal, BatchSummary

__all__ = ["ArmTotal", "BatchSummary", "TrainingSummary", "assign", "latest_batch", "train"]
