"""The head and tail of one run of one container, gathered a request at a time."""

from clusters.kube.logs.entries import is_all_frames
from clusters.kube.logs.sources import UNAVAILABLE, LogRequest, LogText

TAIL_LINES = 400
# How much further back to look when the tail is all stack frames.
_STACK_DUMP_FACTOR = 10


class Excerpt:
    """`wanted` is its next request, and `is_extra` says that it could do without."""

    def __init__(self, first: LogRequest, fallback: LogRequest | None = None) -> None:
        self.wanted: LogRequest | None = first
        self.is_extra = False
        self.problem = ""
        self.is_previous = first.previous
        self._fallback = fallback
        self._head: str | None = None
        self._tail: str | None = None
        self._has_adjusted = False

    @property
    def is_read(self) -> bool:
        return self._head is not None or self._tail is not None

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (self._head, self._tail)))

    def receive(self, request: LogRequest, answer: LogText) -> None:
        self.wanted = None
        if answer.problem:
            self._fall_back(answer.problem)
        elif request.tail_lines is None:
            self._receive_head(request, answer)
        else:
            self._receive_tail(request, answer, request.tail_lines)

    def _fall_back(self, problem: str) -> None:
        if problem == UNAVAILABLE and self._fallback and not self.is_read:
            self.wanted, self._fallback = self._fallback, None
            self.is_previous = self.wanted.previous
        else:
            self.problem = problem

    def _receive_head(self, request: LogRequest, answer: LogText) -> None:
        self._head = answer.text
        if not answer.is_cut:
            self._tail = None
        elif self._tail is None:
            self.wanted = request._replace(tail_lines=TAIL_LINES)

    def _receive_tail(self, request: LogRequest, answer: LogText, asked: int) -> None:
        received = len(answer.text.splitlines())
        may_adjust, self._has_adjusted = not self._has_adjusted, True
        if may_adjust and answer.is_cut:
            # The byte limit takes the end off, and the end matters most.
            self.wanted = request._replace(tail_lines=max(received // 2, 1))
            return
        self._tail = answer.text
        if may_adjust and received >= asked and is_all_frames(answer.text):
            self.wanted = request._replace(tail_lines=asked * _STACK_DUMP_FACTOR)
        elif received >= asked and self._head is None:
            self.wanted, self.is_extra = request._replace(tail_lines=None), True
