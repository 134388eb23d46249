// A commit and its diff. Lines are built only as a reader comes to them, so a huge diff costs no more than a small one.
"use strict";

const PATCH = { openLines: 400, step: 1000, files: 50, longestLine: 2000 };
// What would hide in a line, or change the order in which it reads.
const UNSEEN = /(?!\r\n)[\x00-\x08\x0b-\x1f\x7f\u200b\u202a-\u202e\u2066-\u2069]/g;
const LINE_KINDS = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };

const commitViews = new Map(); // A commit never changes, so what a reader has opened of it outlasts an update.

function commitView({ id, subject }) {
  if (commitViews.has(id)) return commitViews.get(id);
  const body = h("div", {}, h("small", {}, "Reading the diff…"));
  const show = ({ files }) =>
    fill(body, files.length ? fileViews(id, files) : h("small", {}, "It changes only b2m's records."));
  commitViews.set(id, [h("p", {}, h("code", { title: id }, id.slice(0, 10)), " ", subject), body]);
  if (!isServed) show({ files: work.diffs[id] });
  else {
    ask(`/api/diff?${new URLSearchParams({ commit: id, run: run.run })}`).then(show, (error) => {
      commitViews.delete(id);
      fill(body, h("small", {}, error.message));
    });
  }
  return commitViews.get(id);
}

/** The first files that are short open by themselves. */
function fileViews(commit, files) {
  let room = PATCH.openLines;
  const view = (file) => {
    const { path, was, added, removed, patch } = file;
    const open = added + removed <= room;
    const summary = h("summary", {}, h("span", {}, visible(was ? `${was} → ${path}` : path)), tally([file]));
    const body = () => (patch ? patchView(patch) : h("small", {}, `Too large to show. Run git show ${commit}`));
    const details = h("details.file", { open }, summary, open && body());
    details.ontoggle = () => details.children.length === 1 && details.append(body());
    if (open) room -= added + removed;
    return details;
  };
  return paged("ul", files, view, PATCH.files);
}

function patchView(patch) {
  const line = ({ kind, number = "", text }) => {
    const rest = text.length - PATCH.longestLine;
    return h(`div.${kind}`, {}, h("i", {}, `${number}`),
      h("span", {}, visible(text.slice(0, PATCH.longestLine)), rest > 0 && h("em", {}, ` and ${figure(rest)} more`)));
  };
  return paged("ol.patch", linesOf(patch), line, PATCH.step);
}

/** Each line with its kind and its number in the new file. Of the header, what the summary says is left out. */
function linesOf(patch) {
  let next = 0;
  let isHeader = true;
  return patch.split(/\r?\n/).flatMap((text) => {
    const hunk = /^@@ \S+ \+(\d+)/.exec(text);
    if (hunk) [next, isHeader] = [Number(hunk[1]), false];
    if (text.startsWith("diff --git ")) isHeader = true;
    if (!text || (isHeader && /^(diff|index|---|\+\+\+|new file mode 100644)/.test(text))) return [];
    const kind = isHeader ? "hunk" : (LINE_KINDS[text[0]] ?? "same");
    return { kind, text, number: kind === "added" || kind === "same" ? next++ : undefined };
  });
}

const visible = (text) => text.replace(UNSEEN, (each) => `<U+${each.charCodeAt(0).toString(16).padStart(4, "0")}>`);
