"""Fixed words for the usual errors, since an error's own message may quote the hidden inputs."""

import re

# The first pattern that matches a message gives its summary.
SUMMARIES = {
    r"NoneType": "a value is None: is a `return` missing?",
    r"positional argument|keyword argument": "a function gets other arguments than it takes",
    r"Dimension out of range|too many indices|number of dim": "a tensor lacks that dimension",
    r"inplace operation|in-place operation": "a tensor that autograd needs is changed in place",
    r"Boolean value of Tensor": "a whole tensor is used as one True or False",
    r"dtype|scalar type|not implemented for '|can't be cast": "the dtypes do not fit",
    r"out of (bounds|range)": "an index is out of range",
    r"view size is not compatible": "`view` needs a contiguous tensor: use `reshape`",
    r"shape|[Ss]izes? of tensor|size mismatch|expanded size|Expected size|broadcast|equal size": (
        "the shapes do not fit"
    ),
    r"values to unpack": "the number of values to unpack is wrong",
    r"has no attribute": "an object lacks an attribute",
    r"is not defined|not associated with a value": "a name is not defined",
    r"by zero": "a division by zero",
}


def summary_of(message: str) -> str | None:
    return next((text for pattern, text in SUMMARIES.items() if re.search(pattern, message)), None)
