"""The command line of `tools/draw-run`: pictures of the served page, in the middle of a real run."""

import tempfile
from itertools import product
from pathlib import Path

import click
from playwright.sync_api import ViewportSize

from benchmarks import pages, swarms
from benchmarks.timing import Failure, locate, started

_AREAS = {
    "catalog": "search filters images reviews stock variants brands sizes feeds ranking",
    "checkout": "cart tax coupons payment refunds receipts wallets fraud invoices tips",
    "shipping": "rates labels tracking returns customs pickup parcels zones depots routes",
    "accounts": "login profile sessions roles consent export avatars invites lockout teams",
}
_SCREENS: dict[str, ViewportSize] = {"desk": {"width": 1440, "height": 900}, "phone": {"width": 390, "height": 844}}
# Of the calls, the first asks and the second fails. Those from the `stay`th on never end.
_AGENT = """
turn=1; until mkdir {turns}/$turn 2>/dev/null; do turn=$((turn + 1)); done
echo '{{"cost_usd": 0.83, "input_tokens": 91000, "output_tokens": 2100}}' > "$B2M_USAGE"
echo "Reading the gate of $B2M_CONTRACT"
[ $turn -lt {stay} ] || exec sleep 3600
sleep $((2 + turn % 5 * 2))
case $turn in
  1) b2m ask $B2M_CONTRACT 'Are prices stored with tax or without? The gate allows both.';;
  2) echo notes > notes.txt;;
  *) echo done > src/$B2M_CONTRACT.py;;
esac
"""
_CALLS_THAT_END = 9
_IS_READY = f"""(agents) => run.attempts.filter((each) => each.ended).length >= {_CALLS_THAT_END}
  && underWay().filter((each) => each.stage === "working").length === agents && unmarked.commit === run.commit"""


@click.command()
@click.option("--agents", type=click.IntRange(1, 32), default=8, show_default=True)
@click.option(
    "--all",
    "folder",
    type=click.Path(file_okay=False, exists=True, path_type=Path),
    help="Write the light and the dark page, for a desk and a phone, into this folder instead.",
)
def main(agents: int, folder: Path | None) -> None:
    """Photograph a run of scripted agents into docs/run.png."""
    with tempfile.TemporaryDirectory(prefix="b2m-draw-") as temporary:
        root, turns = Path(temporary, "shop"), tempfile.mkdtemp(dir=temporary)
        parts = {area: names.split()[: 10 if agents > 8 else 4] for area, names in _AREAS.items()}
        leaves = {name: list[str]() for names in parts.values() for name in names}
        swarms.Repository(root).lay_out({"shop": list(parts), **parts, **leaves}, unstarted=leaves)
        agent = _AGENT.format(turns=turns, stay=_CALLS_THAT_END + 1)
        # The agents take turns in a folder that a sandbox would not let them write.
        flags = ["--no-sandbox", "--onto", "agents", "-j", str(agents), "--max-cost", "40"]
        run = [locate("b2m"), "run", *flags, "--agent", agent]
        try:
            with pages.served(root) as address, pages.launched() as chromium, started(run, root):
                page = chromium.new_page(viewport=_SCREENS["desk"])
                page.goto(address)
                page.wait_for_function(_IS_READY, arg=agents, polling=500, timeout=600_000)
                if not folder:
                    page.screenshot(path="docs/run.png")
                    return
                for screen, theme in product(_SCREENS, ("light", "dark")):
                    page.set_viewport_size(_SCREENS[screen])
                    page.emulate_media(color_scheme="dark" if theme == "dark" else "light")
                    page.reload()
                    page.wait_for_timeout(1000)
                    page.screenshot(path=folder / f"{agents}-{screen}-{theme}.png", full_page=True)
        except Failure as failure:
            raise click.ClickException(str(failure)) from None


if __name__ == "__main__":
    main(prog_name="tools/draw-run")
