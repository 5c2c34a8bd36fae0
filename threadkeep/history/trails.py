"""Opens a thread's trail where this process last read it."""

from functools import partial
from typing import TYPE_CHECKING

from threadkeep.database.forking import reset_now_and_in_children
from threadkeep.database.read_only import View
from threadkeep.engine.programs import Programs
from threadkeep.history.bookmarks import Bookmark
from threadkeep.lru import LRUCache

if TYPE_CHECKING:
    from threadkeep.history.trail import Trail


class Trails:
    """An App's way to read threads' histories. It keeps a bookmark for each recent thread."""

    def __init__(self, programs: Programs) -> None:
        self._programs = programs
        reset_now_and_in_children(self)

    def reset(self) -> None:
        self.bookmarks = LRUCache[Bookmark](32)

    def open(self, view: View, thread_id: str, graph: str | None) -> "Trail":
        # Imported on use, with LangGraph.
        from threadkeep.history.trail import Trail

        bookmark = self.bookmarks.get(thread_id) or Bookmark(moved=partial(self._keep, thread_id))
        return Trail(view, thread_id, self._programs.find(graph), bookmark)

    def _keep(self, thread_id: str, mark: Bookmark) -> None:
        self.bookmarks.put(
            thread_id, mark, {"links": mark.links, "messages": mark.place and mark.place.messages}
        )
