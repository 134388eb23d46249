"""Maven and Gradle."""

import re
from collections.abc import Mapping

from b2m.runners.base import SOME, Mixer, Runner

_GRADLE_DEPENDENCIES = r"(?ms)^dependencies\s*\{.*?^\}|^version\s*=.*?$"


def _pom(old_text: str, new_text: str) -> bytes | None:
    """What it says of tests lies in its build, its profiles, and the properties that steer the test plugins."""
    parts = r"<profiles>.*?</profiles>|<build>.*?</build>"
    switches = (
        r"<([\w.-]*(?:skip|surefire|failsafe|argLine|maven\.test|groups|excludes)[\w.-]*(?<!version)|test)>[^<]*</\1>"
    )
    found = [
        (re.findall(parts, text, re.DOTALL), _matches(switches, re.sub(parts, "", text, flags=re.DOTALL)))
        for text in (old_text, new_text)
    ]
    if found[0] == found[1]:
        return None
    bare = re.sub(switches, "", re.sub(parts, "", new_text, flags=re.DOTALL), flags=re.IGNORECASE)
    bare = bare.replace("</properties>", "".join(found[0][1]) + "</properties>", 1)
    return bare.replace("</project>", "".join(found[0][0]) + "</project>").encode()


def _gradle(old_text: str, new_text: str) -> bytes | None:
    """It is a program, so all of it counts but its version and its block of dependencies. A first one has no past."""
    old, new = (re.sub(_GRADLE_DEPENDENCIES, "", text) for text in (old_text, new_text))
    if not old_text or old.split() == new.split():
        return None
    return "\n".join([old, *re.findall(_GRADLE_DEPENDENCIES, new_text)]).encode()


def _matches(pattern: str, text: str) -> list[str]:
    return [match[0] for match in re.finditer(pattern, text, re.IGNORECASE)]


class Jvm(Runner):
    name = "jvm"
    task_programs = "mvn mvnw gradle gradlew sbt"
    no_input_option = "--tests"
    settings = ".mvn/ mvnw gradlew **/gradle/wrapper/ gradle.properties junit-platform.properties testng.xml buildSrc/"
    standalone_file = r"Tests?\.(java|kt)$"
    manifests: Mapping[str, Mixer] = {"pom.xml": _pom, "build.gradle": _gradle, "build.gradle.kts": _gradle}
    none_passed = (
        r"(?:\[\w+\] )?(?:No tests to run\.$|Tests are skipped\.$|Tests run: (?P<each>\d+), .*Skipped: (?P=each)$)"
        r"|> Task \S*:test NO-SOURCE$"
    )
    some_passed = (
        rf"(?:\[\w+\] )?Tests run: (?P<run>{SOME}), .*Skipped: (?!(?P=run)\b)\d"
        r"|> Task \S*[tT]est(?: UP-TO-DATE| FROM-CACHE)?$"
    )
    cannot_load = "COMPILATION ERROR|Compilation failed"


RUNNER = Jvm()
