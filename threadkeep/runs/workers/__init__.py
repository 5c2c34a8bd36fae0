"""Workers, and the queue, timers and schedules that give them runs to carry on."""

from threadkeep.runs.workers.schedules import Retention, Schedule
from threadkeep.runs.workers.status import Overview, WorkerRecord

__all__ = ["Overview", "Retention", "Schedule", "WorkerRecord"]
