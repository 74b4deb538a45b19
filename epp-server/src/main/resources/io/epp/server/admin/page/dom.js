// Builds elements, and brings the page up to date in place, so that the focus, the selection and open rows survive a poll.
// Whatever comes from the server goes into text nodes, and so stays text.

const byId = id => document.getElementById(id);

/** Gives a row an identity, by which it is found again when it has moved. Other nodes are found by their position. */
const keyed = (key, node) => Object.assign(node, {key});

function nodesOf(children) {
  return children.map((child, position) => {
    const node = child instanceof Node ? child : new Text(child);
    return keyed(node.key ?? `${position} ${node.nodeName}`, node);
  });
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), {className});
  made.append(...nodesOf(children));
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...nodesOf(children));
  return made;
}

const note = (...children) => element('span', 'note', ...children);
const paragraph = (...children) => element('p', '', ...children);
const cell = (className, ...children) => element('td', className, ...children);
const figureCell = (value, format) => cell(known(value) ? '' : 'note', format(value));
const chart = (...shapes) => shape('svg', {viewBox: '0 0 90 16', preserveAspectRatio: 'none', 'aria-hidden': 'true'}, ...shapes);

/** A bar is full when its share reaches `full`. */
function barCell(share, full = 1, className = '') {
  return !known(share) ? cell('note', 'unknown') : cell(className, element('span', 'figure', percent(share)), chart(
    shape('rect', {class: 'track', y: 4, width: 90, height: 8}),
    shape('rect', {class: 'filled', y: 4, width: 90 * Math.min(1, share / full), height: 8})));
}

function row(key, heading, ...cells) {
  return keyed(key, element('tr', '', Object.assign(element('th', '', ...heading), {scope: 'row'}), ...cells));
}

function table(titles, rows) {
  rows.forEach(made => [...made.cells].forEach((part, column) => part.setAttribute('data-title', titles[column])));
  return element('table', '',
    element('thead', '', element('tr', '', ...titles.map(title => Object.assign(element('th', '', title), {scope: 'col'})))),
    element('tbody', '', ...rows));
}

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
}

/** A selection would keep what the user has just asked to replace. */
function clearSelection() {
  if (!getSelection().isCollapsed) {
    getSelection().removeAllRanges();
  }
}

/** Selected text is never changed or removed. It is marked instead, until the selection ends. */
function markOutdated(node) {
  (node instanceof Element ? node : node.parentElement).toggleAttribute('data-outdated', true);
}

function update(node, fresh) {
  if (node instanceof Element) {
    node.getAttributeNames().filter(name => name !== 'open' && !fresh.hasAttribute(name)).forEach(name => node.removeAttribute(name));
    [...fresh.attributes].filter(({name, value}) => node.getAttribute(name) !== value).forEach(({name, value}) => node.setAttribute(name, value));
    updateChildren(node, [...fresh.childNodes]);
  } else if (node.data !== fresh.data) {
    if (isSelected(node)) {
      markOutdated(node);
    } else {
      node.data = fresh.data;
    }
  }
  return node;
}

function updateChildren(parent, fresh) {
  const present = new Map([...parent.childNodes].map(node => [node.key, node]));
  const wanted = new Set(fresh.map(node => present.has(node.key) ? update(present.get(node.key), node) : node));
  const unwanted = [...parent.childNodes].filter(node => !wanted.has(node));
  if (unwanted.some(isSelected)) {
    // A selected node stays, so its replacement must wait too.
    unwanted.forEach(markOutdated);
    return;
  }
  unwanted.forEach(node => node.remove());
  // Moving a node ends a selection in it, so rows keep their order while there is one.
  const keepsOrder = isSelected(parent);
  let next = null;
  for (const node of [...wanted].reverse()) {
    if (node.parentNode !== parent || (!keepsOrder && node.nextSibling !== next)) {
      parent.insertBefore(node, next);
    }
    next = node;
  }
}

/** Makes these the children of the element with that id. If the focused one goes, the focus stays in that part of the page. */
function render(id, ...children) {
  const part = byId(id);
  const hadFocus = part.contains(document.activeElement);
  part.removeAttribute('data-outdated');
  updateChildren(part, nodesOf(children));
  if (hadFocus && !part.contains(document.activeElement)) {
    (part.querySelector('summary, button') ?? part).focus({preventScroll: true});
  }
}
