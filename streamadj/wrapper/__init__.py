"""Back-door adjustment around any river classifier."""

from streamadj.wrapper.backdoor import Backdoor

__all__ = ["Backdoor"]
