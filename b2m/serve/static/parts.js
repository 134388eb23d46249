// The small pieces that the page is built from. Text from records only ever becomes a text node.
"use strict";

// Most urgent first. A shape is a path in a box of 16 by 16, with a mark drawn over it in white.
const CIRCLE = "M8 1a7 7 0 1 0 0 14a7 7 0 1 0 0-14z";
const STATES = {
  needed: { label: "Needs you", shape: "M1 1h14v11h-7l-4 4v-4h-3z", mark: "M8 3.6v3.2M8 9.5v.1" },
  working: { label: "At work", shape: "M2.5 1l12.5 7l-12.5 7z" },
  checking: { label: "In check", shape: "M2 1h12v2l-4.5 5l4.5 5v2h-12v-2l4.5-5l-4.5-5z" },
  failed: { label: "Gate failed", shape: "M8 .5l8 14.5h-16z", mark: "M8 6v3.5M8 12.3v.1" },
  frontier: { label: "Frontier", shape: "M8 0l8 8l-8 8l-8-8z" },
  blocked: { label: "Blocked", shape: "M5 1h6l4 4v6l-4 4h-6l-4-4v-6z", mark: "M4.8 8h6.4" },
  open: { label: "Waiting", shape: `${CIRCLE}M8 3.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 1 0 0-9z` },
  done: { label: "Done", shape: CIRCLE, mark: "M4.8 8.3l2.2 2.2l4.2-4.7" },
  deprecated: { label: "Deprecated", shape: "M2 2h12v12h-12z", mark: "M5.5 5.5l5 5m0-5l-5 5" },
};

const byId = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const figure = new Intl.NumberFormat("en", { maximumFractionDigits: 20 }).format;
const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
const address = (name) => `#${encodeURIComponent(name)}`;

/** `h("p.soft", {title}, ...children)`. Children may be nested lists, and falsy ones are left out. */
function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Replace what an element holds, and keep the reader's place in it: the focus, what is scrolled and what is expanded. */
function fill(element, ...children) {
  const controls = () => [...element.querySelectorAll("a, button")];
  const focused = controls().indexOf(document.activeElement);
  const before = new Map([...boxesIn(element)].map(([key, { shown, scrollTop }]) => [key, { shown, scrollTop }]));
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  for (const [key, box] of boxesIn(element)) box.extend?.(before.get(key)?.shown ?? 0);
  for (const [key, box] of boxesIn(element)) if (before.get(key)?.scrollTop) box.scrollTop = before.get(key).scrollTop;
  if (focused >= 0) (controls()[focused] ?? element).focus({ preventScroll: true });
}

/** Each list and block of text in an element, with a key that outlasts an update: its headings, and its turn there. */
function* boxesIn(element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_ELEMENT);
  let [title, heading, turn] = ["", "", 0];
  for (let node; (node = walker.nextNode()); ) {
    if (node.matches("h2")) title = node.textContent;
    if (node.matches("h3")) [heading, turn] = [node.textContent.split(" · ")[0], 0];
    if (node.matches("pre, ol, ul")) yield [`${title}/${heading}/${turn++}`, node];
  }
}

function paint(state) {
  const { shape, mark } = STATES[state];
  const pen = h("canvas", { width: 64, height: 64 }).getContext("2d", { willReadFrequently: true });
  Object.assign(pen, { fillStyle: colour(state), strokeStyle: "white", lineWidth: 1.8, lineCap: "round" });
  pen.scale(4, 4);
  pen.fill(new Path2D(shape), "evenodd");
  pen.stroke(new Path2D(mark));
  return pen.canvas.toDataURL();
}

const ICONS = Object.fromEntries(Object.keys(STATES).map((state) => [state, paint(state)]));
const icon = (state, alt = STATES[state].label) => h("img.icon", { src: ICONS[state], alt });
const chip = (state, words) => h("span.chip", { style: `--fill: var(--${state}-fill)` }, words);

/** The first `size` items as a list, with a button that shows more. `extend(count)` shows at least that many. */
function paged(selector, items, render, size) {
  const list = h(selector, { shown: 0, extend });
  const more = h("li", {}, h("button", { onclick: () => extend(list.shown + size)[0].querySelector("a")?.focus() }));
  function extend(count) {
    const rows = items.slice(list.shown, count).map((item) => h("li", {}, render(item)));
    list.shown = Math.max(list.shown, count);
    more.firstChild.textContent = `${figure(items.length - list.shown)} more`;
    list.append(...rows, more);
    if (items.length <= list.shown) more.remove();
    return rows;
  }
  extend(size);
  return list;
}
