// Keeps the keyboard focus in the page when the focused element is removed or hidden.

const listFocusableElements = (container) => [...container.querySelectorAll("a, button")];

// Calls `draw`. If that removes the focused element, the one now at its index in the same card is focused.
function preserveFocus(draw) {
  const focusedElement = document.activeElement;
  const container = focusedElement.parentElement?.closest("[id]");
  const index = container ? listFocusableElements(container).indexOf(focusedElement) : -1;
  draw();
  if (index < 0 || document.activeElement !== document.body) return;
  const elements = listFocusableElements(container);
  const fallback = getElement(container.id === "detail" ? "detail" : "list-title");
  (elements[Math.min(index, elements.length - 1)] ?? fallback).focus({ preventScroll: true });
}

// Focuses the list row of cluster `id`, or the list's title if it has no row.
function focusRow(id) {
  const row = getElement("clusters").querySelector(`a[data-key="${id}"]`);
  (row ?? getElement("list-title")).focus({ preventScroll: true });
}
