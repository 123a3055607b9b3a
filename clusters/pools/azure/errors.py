from clusters.errors import ClusterError


class ThrottledError(ClusterError):
    def __init__(self, seconds: int) -> None:
        super().__init__("throttled", f"Azure is limiting requests, and asks to wait {seconds} s.")
        self.seconds = seconds
