"""`run` leaves a contract whose held-out command names a missing path, so a path is found only where it is sure."""

import pytest

from b2m.core.holdout import named_paths


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ('sh "$B2M_HOLDOUT/a.sh"', ["a.sh"]),
        ('pytest "${B2M_HOLDOUT}"/x/test_a.py $B2M_HOLDOUT/b; true', ["x/test_a.py", "b"]),
        ("./a.out <$B2M_HOLDOUT/in | cmp - $B2M_HOLDOUT/out", ["in", "out"]),
        ('pytest "$B2M_HOLDOUT" $B2M_HOLDOUT/test_*.py "$B2M_HOLDOUT/a b.py" "$B2M_HOLDOUT/a$N"', []),
        ('pytest $B2M_HOLDOUT/a.py::test_a >"$B2M_HOLDOUT/log" 2>> $B2M_HOLDOUT/errors', []),
    ],
)
def test_named_paths(command, paths):
    assert named_paths(command) == paths
