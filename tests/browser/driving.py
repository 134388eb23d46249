"""Serving the page, and reading and clicking its canvas."""

import re
from contextlib import contextmanager


@contextmanager
def serving(box, *flags, token="sesame"):
    with box.spawn("serve", "--port", "0", *flags, env={"B2M_TOKEN": token}) as server:
        try:
            yield re.search(r"http://[\d.:]+", server.stderr.readline().decode())[0], server
        finally:
            server.terminate()


@contextmanager
def running(box, *flags):
    with box.spawn("run", "--no-sandbox", *flags) as run:
        try:
            yield run
        finally:
            run.terminate()


def button(page, name, within="body"):
    return page.locator(within).get_by_role("button", name=name).first


def cards(page):
    """The state of each contract on the canvas."""
    return page.evaluate("Object.fromEntries(drawing.cy.nodes('.card').map((card) => [card.id(), card.classes()[1]]))")


def click(page, id):
    if page.is_hidden("#map"):
        page.click("#view")
    page.locator("#map").click(position=page.evaluate("(id) => drawing.card(id).renderedPosition()", id))
