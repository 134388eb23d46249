"""What real endpoints send, and what they ask of a schema."""

import json

import jsonschema
import pytest
from test_endpoint import (
    YES,
    completion,
    server,  # noqa: F401 (a fixture)
)

from b2m.judge import judge
from b2m.planning.proposal import ANSWER_SCHEMA, Child


def test_content_may_be_a_list_with_thoughts_in_it(box, server):  # noqa: F811
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": '{"pass": false}'}]}
    parts = [thought, {"type": "text", "text": YES[:5]}, {"type": "text", "text": YES[5:]}]
    server.reply = lambda call: completion(parts)
    assert box.data("judge", "top")["score"] == 1


def objects(schema):
    if schema["type"] == "object":
        yield schema
    for inner in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        yield from objects(inner)


@pytest.mark.parametrize("schema", [ANSWER_SCHEMA, judge.ANSWER_SCHEMA])
def test_a_schema_obeys_strict_mode(schema):
    jsonschema.Draft202012Validator.check_schema(schema)
    for each in objects(schema):
        assert (each["required"], each["additionalProperties"]) == (list(each["properties"]), False)
    assert '"default"' not in json.dumps(schema)


def test_the_planners_schema_has_each_field_of_a_child():
    assert set(ANSWER_SCHEMA["properties"]["children"]["items"]["properties"]) == set(Child.__struct_fields__)
