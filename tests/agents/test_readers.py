"""The readers, on what the real programs printed against the mock. `tools/try-agents --record` records it anew."""

import json
import random
from datetime import datetime

import pytest

from b2m.agents.presets import PRESETS
from b2m.agents.readers import of_completion, trouble
from b2m.agents.usage import Spent

from sandbox import REPOSITORY

NOW = datetime(2026, 12, 26, 21, 0).timestamp()
WITH_EVENTS = [name for name in PRESETS if name != "aider"]


def recorded(name, case):
    return (REPOSITORY / f"tests/fixtures/programs/{name}/{case}.txt").read_text().splitlines()


def read(name, lines, earlier=None):
    reader = PRESETS[name].reader(earlier or Spent())
    for line in lines:
        reader.read(line if isinstance(line, str) else json.dumps(line), NOW)
    return reader


def served(answers):
    """What the mock counts for so many answers: input, output and cached tokens."""
    return 1000 * answers, 50 * answers, 300 * answers


def tokens(spent):
    return spent.input_tokens, spent.output_tokens, spent.cached_tokens


# Gemini CLI spends one more answer on choosing a model.
@pytest.mark.parametrize(("name", "answers"), [("claude", 2), ("codex", 2), ("gemini", 3), ("opencode", 2)])
def test_cached_tokens_count_once_and_thinking_is_output(name, answers):
    reader = read(name, recorded(name, "success"))
    assert (tokens(reader.spent), reader.trouble, reader.answer) == (served(answers), None, "Done.")
    assert (reader.spent.cost_usd is not None) == (name == "claude")
    assert reader.conversation


def test_aiders_figures_are_read():
    reader = read("aider", recorded("aider", "success"))
    assert reader.trouble is None
    assert reader.spent.input_tokens > 1000 > reader.spent.output_tokens > 0 < reader.spent.cost_usd


@pytest.mark.parametrize("name", PRESETS)
def test_limits_and_bad_keys_are_told_apart(name):
    limit, quota, key = (read(name, recorded(name, case)).trouble for case in ("limit", "quota", "bad-key"))
    assert (limit.kind, quota.kind, key.kind) == ("limit", "limit", "key")
    assert "invalid api key" in key.message
    assert bool(quota.until) == (name == "codex")


@pytest.mark.parametrize(("name", "answers"), [("claude", 2), ("codex", 2), ("gemini", 4), ("opencode", 2)])
def test_a_conversation_that_goes_on_is_counted_once(name, answers):
    first = read(name, recorded(name, "limit"))
    second = read(name, recorded(name, "resumed"), first.spent)
    assert first.conversation == second.conversation
    assert tokens(first.spent + second.spent) == served(answers)
    assert (first.spent + second.spent).cost_usd == read(name, recorded(name, "success")).spent.cost_usd


def test_a_killed_claude_has_told_its_input_but_no_cost():
    spent = read("claude", recorded("claude", "success")[:-1]).spent
    assert (spent.input_tokens, spent.cost_usd) == (2000, None)


@pytest.mark.parametrize("name", WITH_EVENTS)
def test_a_model_that_repeats_a_failure_has_not_failed(name):
    echo = json.dumps("\n".join(recorded(name, "bad-key")))
    reader = read(name, [line.replace('"Done."', echo) for line in recorded(name, "success")])
    assert "invalid api key" in reader.answer
    assert reader.trouble is None


def test_aiders_own_errors_are_those_that_no_new_figures_follow():
    error = "litellm.RateLimitError: slow down"
    first = "Tokens: 3.1k sent, 34 received. Cost: $0.0081 message, $0.0081 session."
    second = [
        "Tokens: 12k sent, 1.0k cache write, 2.0k cache hit, 1.5k received.",
        "Cost: $0.05 message, $0.06 session.",
    ]
    reader = read("aider", [error, first, error, *second])
    assert (reader.trouble, reader.spent) == (None, Spent(15_100, 1534, 0.06, 2000))
    reader = read("aider", [first, error, first])
    assert (reader.trouble.kind, reader.spent.input_tokens) == ("limit", 3100)


@pytest.mark.parametrize("name", WITH_EVENTS)
def test_no_shape_of_an_event_breaks_a_reader(name):
    dice = random.Random(name)

    def spoil(value):
        if dice.random() < 0.1:
            return dice.choice([None, -1, 10**30, 1e300, "--x", [], {}, True])
        return {key: spoil(each) for key, each in value.items()} if isinstance(value, dict) else value

    lines = [line for case in ("success", "limit", "bad-key") for line in recorded(name, case)]
    events = [json.loads(line) for line in lines if line.startswith('{"')]
    for _ in range(100):
        reader = read(name, ["[1]", "{", *map(spoil, events)])
        assert all(figure is None or 0 <= figure < 10**15 for figure in tokens(reader.spent))
        assert not (reader.conversation or "").startswith("-")


@pytest.mark.parametrize(
    ("message", "kind", "seconds"),
    [
        ("You've hit your usage limit. Try again at 11:36 PM.", "limit", 2 * 3600 + 37 * 60),
        ("You've hit your usage limit, or try again at Dec 27th, 2026 9:00 PM.", "limit", 86_400 + 60),
        ("Rate limit reached for this API key. Please try again in 1m2.5s.", "limit", 62.5),
        ("You have exhausted your capacity. Your quota will reset after 2h3m4s.", "limit", 7384),
        ("unexpected status 503 Service Unavailable", "limit", None),
        ("Quota exceeded. Check your plan and billing details.", "key", None),
        ("litellm.RateLimitError: OpenAIException - You exceeded your current quota", "key", None),
        ("Credit balance is too low", "key", None),
        ("Not logged in · Please run /login", "key", None),
        ("Missing environment variable: `OPENAI_API_KEY`.", "key", None),
        ('{"error":{"code":400,"message":"API key not valid."}}', "key", None),
        ("Your workspace is out of credits. Add credits to continue.", "key", None),
        ("You hit your spend cap set in your workspace. Increase your spend cap to continue.", "key", None),
        ("Your access token could not be refreshed. Please log out and sign in again.", "key", None),
        ("Failed to refresh OAuth token. This is usually transient; if it persists sign in again", "limit", None),
        ("Authentication error · This may be a temporary network issue, please try again", "limit", None),
        ("API Error: Unable to connect to API (ConnectionRefused)", "limit", None),
        ("API Error: Can't reach the API server — check your internet or DNS (ENOTFOUND)", "limit", None),
        ("API Error: Your computer went to sleep mid-response.", "limit", None),
        ("Request timed out", "limit", None),
        ("stream disconnected before completion: error sending request", "limit", None),
        ("[API Error: exception TypeError: fetch failed sending request]", "limit", None),
        ("Connection reset by server", "limit", None),
        ("litellm.APIConnectionError: OpenAIException - Connection error.", "limit", None),
        ("litellm.APIConnectionError: No module named 'boto3'", "error", None),
        ("Unable to connect to API: SSL certificate has expired", "error", None),
        ("stream disconnected before completion: Incomplete response returned, reason: content_filter", "error", None),
        ("Prompt is too long", "overflow", None),
        ("Codex ran out of room in the model's context window.", "overflow", None),
        ("stream disconnected before completion: Your input exceeds the context window", "overflow", None),
        ("The input token count (9) exceeds the maximum number of tokens allowed (8).", "overflow", None),
    ],
)
def test_what_a_message_means(message, kind, seconds):
    found = trouble(message, NOW)
    assert (found.kind, found.until and found.until - NOW) == (kind, seconds)


@pytest.mark.parametrize(
    ("extra", "kind"),
    [
        ({"overageStatus": "allowed", "isUsingOverage": True}, "error"),
        ({"overageStatus": "allowed_warning"}, "error"),
        ({"isUsingOverage": True}, "error"),
        ({"overageStatus": "rejected", "isUsingOverage": True}, "limit"),
        ({}, "limit"),
    ],
)
def test_claudes_paid_extra_usage_is_no_limit(extra, kind):
    used_up = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": NOW + 9000} | extra}
    assert read("claude", [used_up, {"type": "result", "is_error": True, "result": "Oops"}]).trouble.kind == kind


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("opencode", {"type": "error", "error": {"name": "ContextOverflowError", "data": {"message": "Too much"}}}),
        ("aider", "Model openai/gpt-4o has hit a token limit!"),
    ],
)
def test_an_overflow_that_a_program_tells_in_its_own_way(name, line):
    assert read(name, [line]).trouble.kind == "overflow"


def test_an_endpoints_usage_is_read():
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}}
    assert of_completion(json.dumps({"usage": usage}).encode()) == Spent(10, 2, None, 4)
    assert of_completion(b'{"usage": null}') == of_completion(b"<html>") == Spent()


@pytest.mark.parametrize("name", WITH_EVENTS)
def test_half_an_emoji_costs_no_event(name):
    text = json.dumps("\ud83d \N{ROCKET} \ude80")
    reader = read(name, [line.replace('"Done."', text) for line in recorded(name, "success")])
    assert reader.answer == "\ufffd \N{ROCKET} \ufffd"
    assert reader.spent == read(name, recorded(name, "success")).spent
