// Building the page. A string only ever becomes a text node or an attribute's value, never markup.

const HANDLERS = ['onclick', 'onsubmit', 'onkeydown', 'onpointermove', 'onpointerleave', 'onclose'];
const SVG_TAGS = ['svg', 'path'];

/** h('a.quiet', { href }, 'text', node, [more]). Attributes are optional; null and false are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const node = SVG_TAGS.includes(tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) node[name] = value;
    else if (value != null && value !== false) setAttribute(node, name, value);
  }
  if (classes.length) node.classList.add(...classes);
  for (const child of rest.flat(Infinity)) {
    if (child != null && child !== false) node.append(child);
  }
  return node;
}

function setAttribute(node, name, value) {
  if (name === 'style') node.style.cssText = value; // The content policy forbids the attribute.
  else node.setAttribute(name, value);
}

/** Makes `old` look like `fresh`, keeping focus, selection, what was typed and what was unfolded. */
export function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.dataset?.key !== fresh.dataset?.key) {
    old.replaceWith(fresh);
    return;
  }
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === 'open' || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else setAttribute(old, name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  const have = [...old.childNodes];
  const want = [...fresh.childNodes];
  want.forEach((child, i) => (have[i] ? patch(have[i], child) : old.append(child)));
  have.slice(want.length).forEach((child) => child.remove());
}
