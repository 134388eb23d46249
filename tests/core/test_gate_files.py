import pytest

from b2m.core.gate_files import gate_files, holders
from b2m.core.records import Contract, Law

ADD, MUL, JS, SPEC, SH = "tests/test_add.py", "tests/test_mul.py", "test/a.test.mjs", "src/b.spec.ts", "acceptance/a.sh"
SPACED, ROUTE, API, GO = "e2e/my case_test.py", "app/[id]/page.test.tsx", "api/tests/test_api.py", "pkg/sum_test.go"
OTHERS = ["laws/size.sh", "package.json", "pkg/sum.go", "src/add.py", "src/contest.py", "test_top.py"]
RUBY, JEST, CAPITAL, CYPRESS, ELIXIR = "spec/a_spec.rb", "src/__tests__/a.js", "Tests/a.sh", "e2e/a.cy.ts", "a_test.exs"
FILES = sorted([ADD, MUL, JS, SPEC, SH, SPACED, ROUTE, API, GO, RUBY, JEST, CAPITAL, CYPRESS, ELIXIR, *OTHERS])


def contract(command="true", **fields):
    return Contract(name="c", interface="It works.", acceptance=command, **fields)


@pytest.mark.parametrize(
    ("command", "found"),
    [
        (f"pytest {ADD} {MUL}", [ADD, MUL]),
        (f'python -m pytest -q ./{ADD} --junitxml="$B2M_REPORT"', [ADD]),
        (f"pytest '{ADD}::TestAdd::test_x[a b/c]'", [ADD]),
        ("uv run pytest tests/", [ADD, MUL]),
        ("pytest tests", [ADD, MUL]),
        ("pytest tests/test_*.py", [ADD, MUL]),
        ("pytest tests/test_a??.py", [ADD]),
        ("bash -c 'pytest tests/test_{add,mul}.py'", [ADD, MUL]),
        (f"pytest {ADD} -k 'test_x or test_y'", [ADD]),
        (f"pytest {ADD} --junitxml tests/out.xml --cov-report=xml:tests/cov.xml", [ADD]),
        (f"pytest {ADD} --ignore={MUL}", [ADD]),
        (f"pytest {ADD} --ignore {MUL} --deselect {API}::test_x", [ADD]),
        (f"pytest --cov {ADD}", [ADD]),
        (f"pytest --no-cov --json-report {ADD}", [ADD]),
        (f"PYTHONPATH=src:tests pytest {ADD}", [ADD]),
        (f'pytest "$PWD/{ADD}"', [ADD]),
        (f"pytest {ADD} # not {MUL}", [ADD]),
        (f"pytest \\\n  {ADD}", [ADD]),
        (f"pytest \\\n{ADD}", [ADD]),
        ("python test_top.py", ["test_top.py"]),
        ("python -m unittest test_top", ["test_top.py"]),
        ("python -m unittest tests.test_add", [ADD]),
        ("python -m unittest tests.test_add.TestAdd.test_zero", [ADD]),
        ("python -m unittest discover -s tests -p 'test_*.py'", [ADD, MUL, "test_top.py"]),
        ("python src/contest.py src/add.py | grep 3", []),
        (f"node --test {JS}", [JS]),
        ('node --test "test/**/*.test.mjs"', [JS]),
        (f"npx vitest run {SPEC}", [SPEC]),
        (f"npx jest '{ROUTE}'", [ROUTE]),
        ("npm test", []),
        ("npm run test", []),
        (f"npm test -- {SPEC}", [SPEC]),
        (f"npx playwright test {SPEC}", [SPEC]),
        ("yarn test", []),
        ("make test", []),
        ("go test ./...", [GO]),
        ("go test ./pkg", [GO]),
        ("CGO_ENABLED=0 go test -run Sum ./pkg/...", [GO]),
        ("cd pkg && go test -v", [GO]),
        ("go test", []),
        ("go test -coverpkg ./... ./api", []),
        ("go build ./pkg && go test ./api", []),
        ("rspec spec", [RUBY]),
        (f"bundle exec rspec {RUBY}:12", [RUBY]),
        (f"rspec '{RUBY}[1:2]'", [RUBY]),
        (f"mocha --reporter spec {JS}", [JS]),
        (f"npx jest {JEST}", [JEST]),
        (f"sh {CAPITAL}", [CAPITAL]),
        (f"npx cypress run --spec {CYPRESS}", [CYPRESS]),
        (f"mix test {ELIXIR}:12:20", [ELIXIR]),
        ("ctest --test-dir build/tests", []),
        ("ctest --test-dir=b/tests", []),
        ("cd build/tests && ctest -R add", []),
        ("cmake --build build && ./build/tests/test_add", []),
        ("./gradlew test", []),
        ("cd app && ./gradlew test --tests com.shop.test.sums", []),
        ("./mvnw -q test", []),
        (f"go test {GO} pkg/sum.go", [GO]),
        ("go test ./tests/...", [ADD, MUL]),
        ("cargo test --test add", []),
        ("mocha test", [JS]),
        ("test -e src/add.py", []),
        ("cd api && pytest tests/test_api.py", [API]),
        (f"(cd api && pytest tests); pytest {ADD}", [API, ADD]),
        (f"cd api; pytest ../{ADD}", [ADD]),
        (f"sh {SH}", [SH]),
        (f"./{SH} && ! grep -q TODO src/add.py", [SH]),
        (f"sh -c 'cd api && pytest tests/test_api.py' && sh {SH}", [SH, API]),
        (f'bash -ec "pytest {ADD} -q"', [ADD]),
        (f'timeout 60 /bin/sh -c "pytest {ADD}"', [ADD]),
        (f"sh '{SPACED}'", [SPACED]),
        (r"pytest e2e/my\ case_test.py", [SPACED]),
        (f"sh {SH} >tests/out.log 2>&1 </dev/null", [SH]),
        (f"python src/add.py < {ADD} | diff - {MUL}", [ADD, MUL]),
        (f"for f in {ADD} {MUL}; do python $f; done", [ADD, MUL]),
        (f"pytest ../{ADD} /{MUL}", []),
        ("curl http://localhost/tests/1", []),
        (f"pytest {ADD} 'unclosed", [ADD]),
    ],
)
def test_a_command_names_its_tests(command, found):
    files = gate_files(contract(command))
    assert files.among(FILES) == sorted(found)
    assert files.missing(FILES) == []
    assert [path for path in FILES if holders([contract(command)], [path])] == sorted(found)


@pytest.mark.parametrize(
    ("command", "missing"),
    [("pytest tests/test_new.py::test_x", ["tests/test_new.py"]), ("node 'a b.test.js'", ["a b.test.js"])],
)
def test_a_named_test_must_exist(command, missing):
    assert gate_files(contract(command)).missing(FILES) == missing


def test_paths_start_at_the_workdir():
    assert gate_files(contract("pytest tests", workdir="api")).among(FILES) == [API]


@pytest.mark.parametrize(("gate", "found"), [((), []), (("tests/", "!test_mul.py"), [API, ADD])])
def test_declared_globs_replace_the_guess(gate, found):
    assert gate_files(contract(f"node {JS}", gate=gate)).among(FILES) == found


def test_holders_are_contracts_and_laws():
    law = Law("size", "", "", f"sh laws/size.sh {MUL}", gate=(ADD,))
    add = contract(f"pytest {ADD}")
    assert holders([add, law], FILES) == {ADD: [add, law], "laws/size.sh": [law]}
