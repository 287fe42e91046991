// turnq's HTTP API. The token stays in this tab and travels only in a header.

const PATIENCE_MS = 15_000;

export const token = {
  get: () => sessionStorage.getItem('token'),
  set: (value) => sessionStorage.setItem('token', value),
  clear: () => sessionStorage.removeItem('token'),
};

/** "?a=1", without what is empty. */
export function query(params) {
  const given = Object.entries(params).filter(([, value]) => value != null && value !== '');
  return given.length ? `?${given.map((pair) => pair.map(encodeURIComponent).join('=')).join('&')}` : '';
}

// Whoever approves a call must see its numbers as they are, also those that a double cannot hold.
function keepDigits(_key, value, context) {
  const changed = typeof value === 'number' && context && context.source !== String(value);
  return changed ? JSON.rawJSON(context.source) : value;
}

async function request(path, options) {
  const response = await fetch(`v1/${path}`, {
    ...options,
    headers: { Authorization: `Bearer ${token.get()}`, ...options.headers },
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Error('turnq does not answer');
  });
  if (response.ok) return JSON.parse(await response.text(), keepDigits);
  const { error } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error?.message ?? `HTTP ${response.status}`), { status: response.status });
}

export const get = (path, params = {}) => request(path + query(params), { cache: 'no-store' });

export const post = (path, body = {}) =>
  request(path, { method: 'POST', body: JSON.stringify(body), headers: { 'Content-Type': 'application/json' } });

export const turnPath = (id) => `turns/${encodeURIComponent(id)}`;
