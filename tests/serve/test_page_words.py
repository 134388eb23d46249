"""The page has words for all that a run can tell it."""

import re
from typing import get_args

from b2m.run.ledger import Stage

from sandbox import REPOSITORY


def test_each_stage_is_at_work_or_in_check():
    script = (REPOSITORY / "b2m/serve/static/run.js").read_text()
    tables = "".join(re.findall(r"const (?:AT_WORK|IN_CHECK) = \{(.*?)\};", script, re.DOTALL))
    assert set(re.findall(r'(\w[\w ]*)"?: "', tables)) == set(get_args(Stage)) - {"ended"}
