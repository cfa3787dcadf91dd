// Everything on a page is built here, from nodes and text. No string is ever parsed as markup.

const svgTags = new Set(['svg', 'path', 'text']);

// h('td.number', {title}, ...children) makes an element. Attributes that are false or absent are left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const node = svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) set(node, name, value === true ? '' : value);
  }
  if (classes.length) node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter(child => child != null && child !== false && child !== ''));
  return node;
}

function set(node, name, value) {
  if (name === 'style') node.style.cssText = value; // the content policy forbids the attribute
  else node.setAttribute(name, value);
}

// show makes a node's children like these. It keeps the nodes that it can, so
// that a refresh takes away neither focus, selection nor scrolling.
export function show(node, ...children) {
  patch(node, h('div', children));
}

function patch(node, model) {
  const key = n => `${n.nodeName} ${n.dataset?.key ?? ''}`;
  let at = node.firstChild;
  for (const wanted of [...model.childNodes]) {
    let match = at;
    while (match && key(match) !== key(wanted)) match = match.nextSibling;
    if (!match) {
      node.insertBefore(wanted, at);
      continue;
    }
    while (at !== match) at = drop(at);
    update(match, wanted);
    at = match.nextSibling;
  }
  while (at) at = drop(at);
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function update(node, model) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== model.data) node.data = model.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name) && name !== 'open') node.removeAttribute(name);
  }
  for (const {name, value} of model.attributes) {
    if (node.getAttribute(name) !== value) set(node, name, value);
  }
  patch(node, model);
}
