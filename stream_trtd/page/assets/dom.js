// DOM construction and patching. Strings always become text nodes, so message text is never parsed as HTML.

const getElement = (id) => document.getElementById(id);

function populateElement(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") for (const [key, item] of Object.entries(value)) node.style.setProperty(key, item);
    else if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const createHtml = (tag, attributes, ...children) =>
  populateElement(document.createElement(tag), attributes, children);
const createSvg = (tag, attributes, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const renderSecondaryText = (...children) => createHtml("span", { class: "quiet" }, children);
const renderEmptyState = (text) => createHtml("p", { class: "empty" }, text);
const renderNotice = (...children) => createHtml("p", { class: "notice" }, children);
const renderBadge = (text) => createHtml("span", { class: "badge" }, text);
const renderButton = (label, onclick) => createHtml("button", { class: "plain", onclick }, label);
const renderHeading = (title, ...children) =>
  createHtml("div", { class: "heading" }, createHtml("h2", {}, title), children);

// Uses the majority script. dir="auto" uses the first letter, which is often in "RT", a handle or a URL.
function detectDirection(text) {
  const letters = text.replace(/\bRT\b|@[\w.@-]+|https?:\S+/g, "").match(/\p{L}/gu) ?? [];
  const rtlLetters = letters.filter((letter) => /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/.test(letter));
  return 2 * rtlLetters.length > letters.length ? "rtl" : "ltr";
}

const renderUserText = (text, attributes = {}) =>
  createHtml("bdi", { dir: detectDirection(text), ...attributes }, text);
const renderClippedText = (text) => renderUserText(text, { class: "clipped", title: text });

// Patches `parent` in place to match `children`, preserving focus, selection and any click in progress.
const updateChildren = (parent, ...children) => patchChildren(parent, createHtml("div", {}, children));

const HANDLERS = ["onclick", "onpointermove", "onpointerleave"];

function patchNode(oldNode, newNode) {
  if (oldNode.nodeType === Node.TEXT_NODE) {
    if (oldNode.data !== newNode.data) oldNode.data = newNode.data;
    return oldNode;
  }
  for (const name of oldNode.getAttributeNames())
    if (!newNode.hasAttribute(name)) oldNode.removeAttribute(name);
  for (const { name, value } of newNode.attributes) {
    if (oldNode.getAttribute(name) === value) continue;
    // The Content-Security-Policy blocks the style attribute, but allows the CSSOM.
    if (name === "style") oldNode.style.cssText = value;
    else oldNode.setAttribute(name, value);
  }
  for (const name of HANDLERS) oldNode[name] = newNode[name];
  patchChildren(oldNode, newNode);
  return oldNode;
}

function patchChildren(parent, template) {
  const getNodeKey = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
  const reusableNodes = new Map();
  for (const node of parent.childNodes)
    reusableNodes.set(getNodeKey(node), [...(reusableNodes.get(getNodeKey(node)) ?? []), node]);
  const targetNodes = [...template.childNodes].map((newNode) => {
    const oldNode = reusableNodes.get(getNodeKey(newNode))?.shift();
    return oldNode ? patchNode(oldNode, newNode) : newNode;
  });
  for (const node of [...reusableNodes.values()].flat()) node.remove();
  // Moving a node clears its focus and selection, so the other nodes are moved instead.
  const isInUse = (node) => node.contains(document.activeElement) || hasSelection(node);
  let nextNode = parent.firstChild;
  for (const node of targetNodes) {
    const isAhead = () =>
      node.parentNode === parent &&
      nextNode?.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING;
    if (node === nextNode || (isAhead() && isInUse(node))) nextNode = node.nextSibling;
    else parent.insertBefore(node, nextNode);
  }
}

const hasSelection = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);

function renderToggleButtons(labels, selectedIndex, onSelect) {
  return labels.map((label, index) =>
    createHtml(
      "button",
      { "aria-pressed": index === selectedIndex, "data-key": index, onclick: () => onSelect(index) },
      label,
    ),
  );
}

// Stepping the hue by the golden angle gives consecutive ids distinct colours.
const getHueStyle = (id) => ({ "--hue": (255 + id * 137.5) % 360 });

function renderStoryLink(id, className, selectedId, ...children) {
  const attributes = { href: `#${id}`, "data-key": id, "aria-current": id === selectedId };
  return createHtml("a", { class: `${className} toned`, style: getHueStyle(id), ...attributes }, children);
}
